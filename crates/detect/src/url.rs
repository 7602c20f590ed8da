//! URLs and addresses as a browser reads them.
