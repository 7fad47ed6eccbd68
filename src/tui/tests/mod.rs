mod behaviour;
mod fixture;
mod moving;
#[path = "../../../tests/it/pty.rs"]
mod pty;
mod screens;
