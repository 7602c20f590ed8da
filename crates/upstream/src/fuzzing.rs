//! What the crate `fuzz` drives, with no socket in between.

use crate::Upstream;
pub use crate::http::{StandIn, may_follow};

/// From now on `stand_in` gets every request of `upstream`, whatever its address.
pub fn cut_off(upstream: &Upstream, stand_in: StandIn) {
    upstream.http.stand_in.get_or_init(|| stand_in);
}
