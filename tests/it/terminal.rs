//! The terminal UI, through a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{process, thread};

use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

use crate::support::Folder;

/// Only a broken program takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    modes_before: String,
}

impl Terminal {
    fn open(folder: &Folder, arguments: &str) -> Self {
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes_before = format!("{:?}", pty.master.get_termios().unwrap());
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_sandtable"));
        command.args(arguments.split_whitespace());
        command.cwd(folder.path(""));
        let child = pty.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pty.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                _ = sender.send(bytes[..count].to_vec());
            }
        });
        let (keyboard, parser) = (pty.master.take_writer().unwrap(), vt100::Parser::default());
        Self { child, master: pty.master, keyboard, output, parser, modes_before }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        while !self.parser.screen().contents().contains(text) {
            match self.output.recv_timeout(PATIENCE) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(_) => panic!("{text:?} is not in:\n{}", self.parser.screen().contents()),
            }
        }
        self
    }

    #[track_caller]
    fn ends_restored(&mut self) -> ExitStatus {
        assert!(self.parser.screen().alternate_screen());
        while let Ok(bytes) = self.output.recv_timeout(PATIENCE) {
            self.parser.process(&bytes);
        }
        assert!(!self.parser.screen().alternate_screen() && !self.parser.screen().hide_cursor());
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.modes_before);
        self.child.wait().unwrap()
    }
}

#[test]
fn the_demo_opens_anywhere_and_answers_keys() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, "");
    terminal.shows("Cost an hour").press(" {").shows("paused 15m/s  00:00:00");
    terminal.press("2").shows("MEMORY").press("?").shows("play or pause");
    assert!(terminal.press("q").ends_restored().success());
}

#[test]
fn tui_takes_the_inputs_of_run_and_ctrl_c_quits() {
    let folder = Folder::with_shop();
    let mut terminal = Terminal::open(&folder, "tui --snapshot shop.json.gz --prices prices.json --duration 10s");
    terminal.shows("Cost an hour").press("++").shows("ended").shows("00:00:10");
    assert!(terminal.press("\x03").ends_restored().success());
}

#[test]
fn sigterm_restores_the_terminal() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, "");
    let kill = format!("kill -TERM {}", terminal.shows("Cost an hour").child.process_id().unwrap());
    assert!(process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(terminal.ends_restored().signal().is_some());
}

#[test]
fn without_a_terminal_the_message_points_to_run() {
    for arguments in ["", "tui"] {
        Folder::new().refuses(arguments, &["needs a terminal", "sandtable run"]);
    }
}
