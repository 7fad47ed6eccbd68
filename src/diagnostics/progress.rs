//! How long work tells how far it is. Only `cli/` and `tui/` know how that is shown.

/// What the work is busy with, which also gives the unit of its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// In bytes.
    Reading,
    /// One run, in microseconds of virtual time.
    Replaying,
    /// The runs of a study are built, so that a mistake shows before the long work. In runs.
    Checking,
    /// In runs.
    Studying,
    /// In runs, of which some may prove needless.
    Advising,
}

/// Any thread may report to it.
pub trait Progress: Send + Sync {
    fn begin(&self, task: Task, steps: u64);
    fn advance(&self, steps: u64);
}

/// For work that nobody watches.
pub struct Unwatched;

impl Progress for Unwatched {
    fn begin(&self, _: Task, _: u64) {}

    fn advance(&self, _: u64) {}
}
