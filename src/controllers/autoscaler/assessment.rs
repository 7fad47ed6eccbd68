//! All that stands between one node and its removal, where a loop stops at the first thing.

use super::census::Census;
use super::drainability::pods_to_move;
use super::memory::Memory;
use super::scale_down::{self, Kept};
use super::search::Search;
use super::{Context, pending};
use crate::cluster::{NodeId, PodId, Role};
use crate::controllers::scheduler::Overlay;

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub obstacles: Vec<Kept>,
    /// Where each pod would go if this node alone went. `None` if no other takes it.
    pub moves: Vec<(PodId, Option<NodeId>)>,
}

pub fn assess(context: &Context, memory: &Memory, id: NodeId) -> Assessment {
    let (census, mut overlay) = (Census::take(context), Overlay::new(context.cluster));
    let Some(&node) = census.nodes.iter().find(|node| node.id == id) else { return Assessment::default() };
    pending::prepare(context, &census, &Vec::new(), &mut overlay);
    let mut obstacles = Vec::from_iter(scale_down::ruled_out(context, &census, memory, &overlay, node));
    let mut moving = Vec::new();
    for pod in overlay.pods_on(id) {
        match pods_to_move(context, memory, [pod].into_iter(), |_| 0) {
            Ok(own) => moving.extend(own),
            Err((pod, hold)) => {
                obstacles.push(Kept::BlockedByPod(pod, hold));
                moving.extend((context.cluster.shape_of(pod).role == Role::Ordinary).then_some(pod));
            }
        }
    }
    overlay.remove_node(id);
    let mut search = Search::new(context, &census);
    let mut place = |pod| {
        search.place(context, &mut overlay, pod, memory.moving_hints.get(&pod).copied(), |other| {
            !memory.leaving.contains_key(&other)
        })
    };
    let moves = Vec::from_iter(moving.into_iter().map(|pod| (pod, place(pod))));
    obstacles.extend(moves.iter().find(|(_, to)| to.is_none()).map(|&(pod, _)| Kept::NoPlaceToMovePods(pod)));
    Assessment { obstacles, moves }
}
