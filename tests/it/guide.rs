//! The manual's examples are what the program prints.

use std::fs;

use assert_cmd::Command;

use crate::support::shipped;

/// Runs each `$ sandtable` of a page from the project's top. Its lines must come in that order; `...` skips some.
/// Tables are compared without regard to their padding.
fn check(page: &str, section: &str) {
    let text = fs::read_to_string(shipped(page)).unwrap();
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let sections = text.split("\n## ").filter(|part| part.starts_with(section));
    let examples: Vec<_> = sections.flat_map(|part| part.split("```console\n$ sandtable ").skip(1)).collect();
    assert!(!examples.is_empty(), "{page} has no example under {section:?}");
    for example in examples {
        let mut lines = example.lines().take_while(|&line| line != "```");
        let arguments = lines.next().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_sandtable"));
        let output = command.current_dir(shipped("")).args(arguments.split(' ')).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        let mut rest = printed.lines().map(words);
        for line in lines.map(words).filter(|line| !line.is_empty() && line != "...") {
            assert!(rest.any(|it| it == line), "{page}: {arguments} no longer prints\n{line}\nbut\n{printed}");
        }
    }
}

macro_rules! examples {
    ($($name:ident $page:literal $section:literal;)*) => {$(
        #[test]
        fn $name() {
            check(concat!("docs/", $page), $section);
        }
    )*};
}

examples! {
    which_policy "guide.md" "1.";
    a_pool_change "guide.md" "2.";
    a_cheaper_fleet "guide.md" "3.";
    our_prices "guide.md" "4.";
    spot "guide.md" "5.";
    a_lost_zone "guide.md" "6.";
    skew "guide.md" "7.";
    room_and_waiting "guide.md" "8.";
    a_lost_cluster "guide.md" "9.";
    a_migration "guide.md" "10.";
    growth_on_groups "guide.md" "11.";
    twice_the_traffic "guide.md" "12.";
    right_sizing "guide.md" "13.";
    a_year "guide.md" "14.";
    the_first_answer "../README.md" "Your own";
    a_failover "fleet.md" "Losing";
    a_placement "fleet.md" "Where";
    a_held_node "commands.md" "# Commands";
    a_loop "measures.md" "Loops";
}
