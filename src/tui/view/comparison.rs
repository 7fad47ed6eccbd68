//! The whole run's cost, churn, waiting and skew: the baseline's, and each fork's with its difference.

use crate::study::finished::Finished;
use crate::tui::sheets::{Cell, Kind, Sheet};
use crate::tui::track::Track;
use crate::tui::{theme, words};

struct Measure {
    title: &'static str,
    spare: u8,
    of: fn(&Finished) -> f64,
    words: fn(f64) -> String,
    is_money: bool,
}

/// In its largest unit, as a table has no room for more.
fn lasting(seconds: f64) -> String {
    match seconds {
        36_000.0.. => format!("{}h", words::whole(seconds / 3600.0)),
        3600.0.. => format!("{:.1}h", seconds / 3600.0),
        120.0.. => format!("{:.0}m", seconds / 60.0),
        _ => format!("{seconds:.0}s"),
    }
}

const fn measure(title: &'static str, spare: u8, of: fn(&Finished) -> f64, words: fn(f64) -> String) -> Measure {
    Measure { title, spare, of, words, is_money: false }
}

const fn money(title: &'static str, spare: u8, of: fn(&Finished) -> f64, words: fn(f64) -> String) -> Measure {
    Measure { title, spare, of, words, is_money: true }
}

/// Of each, less is better.
const MEASURES: [Measure; 10] = [
    money("COST", 0, |it| it.outcome.end.total_cost.as_f64(), words::money),
    money("BILLED", 2, |run| run.bill.total.as_f64(), words::money),
    money("MEAN MONTH", 2, |it| it.measures.monthly_cost.as_f64(), words::whole),
    measure("LAUNCHED", 1, |it| it.outcome.churn.launches as f64, words::whole),
    measure("EVICTED", 0, |it| it.outcome.churn.evictions as f64, words::whole),
    measure("STUCK", 0, |run| run.stuck.count() as f64, words::whole),
    measure("MISSING", 0, |run| run.measures.missing_pod_seconds, lasting),
    measure("P95 WAIT", 4, |it| it.measures.waiting.p95_seconds, lasting),
    measure("PEAK SKEW", 0, |it| it.measures.peak_skew as f64, words::whole),
    measure("SKEWED FOR", 3, |it| it.measures.seconds_over_skew_limit, lasting),
];

/// The baseline comes first; then each fork has two rows, of its figures and of their differences.
pub fn sheet<'a>(runs: &'a [&'a Track], shown: &'a Track) -> Sheet<'a> {
    let (run, is_difference) = (move |row: usize| runs[row.div_ceil(2)], |row: usize| row > 0 && row.is_multiple_of(2));
    let sheet =
        Sheet::new(0, "", || (0..2 * runs.len() - 1).collect()).column("WHOLE RUN", Kind::Name(12), 0, move |row| {
            match run(row) {
                _ if is_difference(row) => Cell::text("  difference").styled(theme::MUTED),
                run if run.id == shown.id => Cell::text(run.run_name()).styled(theme::FORK.bold()),
                run => Cell::text(run.run_name()),
            }
        });
    let sheet = MEASURES.iter().fold(sheet, |sheet, measure| {
        let of = |run: &Track| run.results().map(measure.of);
        let pricing =
            |run: &Track| run.results().filter(|_| measure.is_money).map(|run| run.pricing).unwrap_or_default();
        sheet.column(measure.title, Kind::Figure, measure.spare, move |row| match (of(run(row)), of(runs[0])) {
            (Some(value), _) if !is_difference(row) => Cell::cost(pricing(run(row)).status, value, measure.words),
            (Some(_), Some(_)) if !pricing(run(row)).compares_with(&pricing(runs[0])) => {
                Cell::text("unknown").styled(theme::MUTED)
            }
            (Some(value), Some(base)) => match words::signed(value - base, measure.words) {
                same if same == "=" => Cell::text(same).styled(theme::MUTED),
                words => Cell::text(words).styled(if value < base { theme::GOOD } else { theme::BAD }.bold()),
            },
            _ => Cell::text("…").styled(theme::MUTED),
        })
    });
    sheet.column("CHANGE", Kind::Prose(20), 5, move |row| {
        Cell::text(if is_difference(row) { String::new() } else { run(row).changes_in_words() })
    })
}
