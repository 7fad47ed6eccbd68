//! Writes the decision log as JSON Lines.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::fleet::decisions;
use super::log::Decision;
use crate::cluster::{MemberId, Table};
use crate::objects::Sym;
use crate::sim::fleet::Fleet;
use crate::sim::fleet::picture::FleetPicture;
use crate::sim::journal::Entry;
use crate::sim::karmada::journal as karmada;
use crate::sim::observer::Observer;
use crate::sim::picture::Picture;

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    decision: Decision,
    /// Only in a fleet, where it is null for Karmada's own decisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<Option<Sym>>,
}

pub struct LogFile<W> {
    pub to: W,
    /// `None` for a single cluster.
    members: Option<Table<MemberId, Sym>>,
}

impl<W: Write> LogFile<W> {
    pub fn new(to: W, fleet: &Fleet) -> Self {
        Self { to, members: fleet.karmada.as_ref().map(|_| fleet.members.values().map(|member| member.name).collect()) }
    }

    fn write(&mut self, decision: Option<Decision>, member: Option<MemberId>) -> Result<()> {
        let Some(decision) = decision else { return Ok(()) };
        let cluster = self.members.as_ref().map(|names| member.map(|id| names[id]));
        serde_json::to_writer(&mut self.to, &Line { decision, cluster })?;
        Ok(self.to.write_all(b"\n")?)
    }
}

impl<W: Write> Observer for LogFile<W> {
    fn karmada_entry(&mut self, entry: &karmada::Entry, picture: &FleetPicture) -> Result<()> {
        self.write(decisions::decision(entry, picture), None)
    }

    fn entry(&mut self, member: MemberId, entry: &Entry, picture: &Picture) -> Result<()> {
        self.write(Decision::of(entry, picture), Some(member))
    }
}
