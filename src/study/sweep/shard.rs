//! One machine's share of a sweep.

use std::fmt;
use std::str::FromStr;

/// Shard N of N is shard 0, so counting from 0 and from 1 both cover every run once.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn has(self, run: usize) -> bool {
        run % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = parts.map(|(index, count)| Self { index, count });
        shard
            .filter(|it| it.count > 0 && it.index <= it.count)
            .ok_or("expected I/N such as 0/4, with I from 0 to N-1 or from 1 to N")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
