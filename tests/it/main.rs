//! Tests that drive the real binary, as users and scripts do.

mod support;
