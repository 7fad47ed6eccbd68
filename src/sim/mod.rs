//! Virtual time: a world, the actors that change it, and the journal of what they did.

mod actors;
pub mod check;
mod fitting;
pub mod fleet;
pub mod journal;
pub mod karmada;
mod notice;
pub mod observer;
pub mod picture;
pub mod pricing;
pub mod questions;
pub mod run_once;
pub mod saving;
pub mod script;
pub mod settings;
mod simulation;
pub mod stuck;
mod timers;
pub mod underway;
pub mod usage;
mod world;

pub use actors::pod_autoscalers::ReplicaReview;
pub use simulation::{Setup, Simulation};
