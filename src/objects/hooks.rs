//! A container's `preStop` hook, of which only the time that it sleeps is kept.

use serde::Deserialize;

use super::{List, Sym, record};

record! {
    pub struct Lifecycle {
        pub pre_stop: PreStop,
    }

    /// A command is read as the `sleep` action that takes as long.
    #[serde(from = "WrittenHook")]
    pub struct PreStop {
        pub sleep: Sleep,
    }

    pub struct Sleep {
        pub seconds: u32,
    }
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map")]
struct WrittenHook {
    sleep: Option<Sleep>,
    exec: Option<Exec>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a map")]
struct Exec {
    command: List<Sym>,
}

impl From<WrittenHook> for PreStop {
    fn from(hook: WrittenHook) -> Self {
        let of_command = hook.exec.map(|exec| Sleep { seconds: seconds_asleep(&exec.command).ceil() as u32 });
        Self { sleep: hook.sleep.or(of_command).unwrap_or_default() }
    }
}

/// Adds up each `sleep` with literal arguments, whether it is the command itself or part of a shell's script.
fn seconds_asleep(command: &[Sym]) -> f64 {
    let line = Vec::from_iter(command.iter().map(|word| word.as_str())).join(" ");
    let mut seconds = 0.0;
    for statement in line.split([';', '&', '|', '\n', '(', ')']) {
        let words = statement.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let mut words = words.skip_while(|word| runs_what_follows(word));
        if words.next().is_some_and(|word| program(word) == "sleep") {
            seconds += words.map_while(interval).sum::<f64>();
        }
    }
    seconds
}

fn program(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn runs_what_follows(word: &str) -> bool {
    const WRAPPERS: [&str; 12] =
        ["sh", "bash", "ash", "dash", "zsh", "busybox", "env", "exec", "pipefail", "then", "do", "{"];
    word.starts_with('-') || WRAPPERS.contains(&program(word))
}

/// An argument of `sleep`, in seconds.
fn interval(word: &str) -> Option<f64> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
    let with_unit = units.into_iter().find_map(|(suffix, unit)| Some((word.strip_suffix(suffix)?, unit)));
    let (number, unit) = with_unit.unwrap_or((word, 1.0));
    number.parse::<f64>().ok().filter(|&number| number >= 0.0).map(|number| number * unit)
}
