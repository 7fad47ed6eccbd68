//! What any layer may have to tell the user: warnings, progress, and the wording that they share.

mod progress;
mod warning;
mod wording;

pub use progress::*;
pub use warning::*;
pub use wording::*;
