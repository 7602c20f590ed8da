//! What the crate `fuzz` drives, with no socket in between.

pub use crate::http::{StandIn, may_follow};
use crate::{Http, Upstream};

/// From now on `stand_in` gets every request, whatever its address.
pub fn cut_off(http: &Http, stand_in: StandIn) {
    http.stand_in.get_or_init(|| stand_in);
}

pub fn http_of(upstream: &Upstream) -> &Http {
    &upstream.http
}
