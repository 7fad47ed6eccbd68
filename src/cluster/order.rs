//! The nodes in the order in which Karpenter tries them, in blocks that can be passed over whole.

use std::sync::OnceLock;

use super::{Node, NodeId, Resources, Stage};

/// An upper bound on a node's room, or a lower bound on a pod's needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    cpu: i64,
    memory: i64,
    /// A bit for each other resource of which there is any.
    others: u64,
}

impl Room {
    const NONE: Self = Self { cpu: -1, memory: -1, others: 0 };

    pub fn of(resources: &Resources) -> Self {
        if resources.pods <= 0 {
            return Self::NONE;
        }
        let others = resources.others().iter().filter(|entry| entry.1 > 0).fold(0, |bits, entry| bits | entry.0.bit());
        Self { cpu: resources.cpu, memory: resources.memory, others }
    }

    pub fn covers(self, need: Self) -> bool {
        (self.cpu >= need.cpu) & (self.memory >= need.memory) & (need.others & !self.others == 0)
    }
}

/// Initialised nodes first, then by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderKey {
    is_starting: bool,
    rank: u64,
    node: NodeId,
}

impl OrderKey {
    pub fn of(id: NodeId, node: &Node) -> Self {
        Self { is_starting: node.stage != Stage::Initialized, rank: node.rank, node: id }
    }
}

#[derive(Clone, Debug, Default)]
struct Block {
    keys: Vec<OrderKey>,
    rooms: Vec<Room>,
    /// The rooms that no other in the block covers.
    /// It is worked out when first needed after a change.
    frontier: OnceLock<Vec<Room>>,
}

impl Block {
    fn frontier(&self) -> &[Room] {
        self.frontier.get_or_init(|| {
            let mut frontier = Vec::<Room>::new();
            for &room in &self.rooms {
                if !frontier.iter().any(|known| known.covers(room)) {
                    frontier.retain(|&known| !room.covers(known));
                    frontier.push(room);
                }
            }
            frontier
        })
    }
}

const BLOCK: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    block: usize,
    offset: usize,
}

impl Position {
    pub const END: Self = Self { block: usize::MAX, offset: 0 };

    pub fn next(self) -> Self {
        Self { offset: self.offset + 1, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct NodeOrder {
    blocks: Vec<Block>,
}

impl NodeOrder {
    fn locate(&self, key: OrderKey) -> (usize, Result<usize, usize>) {
        let after = self.blocks.partition_point(|block| block.keys.first().is_some_and(|&first| first <= key));
        let block = after.saturating_sub(1);
        (block, self.blocks.get(block).map_or(Err(0), |block| block.keys.binary_search(&key)))
    }

    pub(super) fn put(&mut self, key: OrderKey, room: Room) {
        if self.blocks.is_empty() {
            self.blocks.push(Block::default());
        }
        let (index, place) = self.locate(key);
        let block = &mut self.blocks[index];
        match place {
            Ok(at) if block.rooms[at] == room => return,
            Ok(at) => {
                let before = std::mem::replace(&mut block.rooms[at], room);
                if before.covers(room) && block.frontier.get().is_none_or(|frontier| !frontier.contains(&before)) {
                    return;
                }
            }
            Err(at) => {
                block.keys.insert(at, key);
                block.rooms.insert(at, room);
            }
        }
        if block.keys.len() > BLOCK {
            let (keys, rooms) = (block.keys.split_off(BLOCK / 2), block.rooms.split_off(BLOCK / 2));
            self.blocks.insert(index + 1, Block { keys, rooms, frontier: OnceLock::new() });
        }
        self.blocks[index].frontier.take();
    }

    pub(super) fn remove(&mut self, key: OrderKey) {
        let (index, Ok(at)) = self.locate(key) else { return };
        let block = &mut self.blocks[index];
        block.keys.remove(at);
        block.rooms.remove(at);
        block.frontier.take();
        if block.keys.is_empty() {
            self.blocks.remove(index);
        }
    }

    /// The first node at or after `from` that may have room for `need`; with no need, the first of all.
    pub fn find(&self, need: Option<Room>, from: Position) -> Option<(Position, NodeId)> {
        let suits = |room: &Room| need.is_none_or(|need| room.covers(need));
        let mut start = from.offset;
        for (index, block) in self.blocks.iter().enumerate().skip(from.block) {
            if block.frontier().iter().any(suits)
                && let Some(offset) = block.rooms.get(start..).and_then(|rooms| rooms.iter().position(suits))
            {
                return Some((Position { block: index, offset: start + offset }, block.keys[start + offset].node));
            }
            start = 0;
        }
        None
    }
}
