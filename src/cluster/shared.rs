//! Containers whose clones share their memory, so that a checkpoint of a large run is cheap.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::sync::Arc;

use super::Id;

/// A value that seldom changes. Clones share it, and the first mutable borrow after a clone copies it whole.
#[derive(Clone, Debug, Default)]
pub struct Shared<T>(Arc<T>);

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

/// A write after a clone copies this many items. Smaller chunks share more, and make each clone slower.
const CHUNK: usize = 8;

/// A `Table` that is stored in chunks. A clone shares each full chunk until either side writes to it.
///
/// A read follows one more pointer than in a `Table` and a write costs an atomic operation, so small tables and those
/// that are scanned for every pod stay flat.
#[derive(Clone, Debug)]
pub struct SharedTable<I, T> {
    chunks: Vec<Arc<[T; CHUNK]>>,
    /// The newest items, too few to fill a chunk.
    tail: Vec<T>,
    /// What stands in for the chunks that nobody needs any more.
    blank: Option<Arc<[T; CHUNK]>>,
    id: PhantomData<I>,
}

impl<I, T> Default for SharedTable<I, T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), tail: Vec::new(), blank: None, id: PhantomData }
    }
}

impl<I: Id, T> SharedTable<I, T> {
    pub fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.tail.push(item);
        if self.tail.len() == CHUNK {
            let chunk: Arc<[T]> = self.tail.drain(..).collect();
            self.chunks.push(chunk.try_into().unwrap_or_else(|_| unreachable!("the tail is as long as a chunk")));
        }
        id
    }

    /// Frees an item's chunk if all in it are over. They then read as the first blank that was ever made.
    pub fn blank_chunk(&mut self, id: I, is_over: impl Fn(&T) -> bool, blank: impl Fn(&T) -> T) {
        if let Some(chunk) = self.chunks.get_mut(id.index() / CHUNK).filter(|chunk| chunk.iter().all(is_over)) {
            *chunk = self.blank.get_or_insert_with(|| Arc::new(chunk.each_ref().map(blank))).clone();
        }
    }

    pub fn next_id(&self) -> I {
        I::at(self.len())
    }

    pub fn len(&self) -> usize {
        self.chunks.len() * CHUNK + self.tail.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, id: I) -> Option<&T> {
        match self.chunks.get(id.index() / CHUNK) {
            Some(chunk) => Some(&chunk[id.index() % CHUNK]),
            None => self.tail.get(id.index() - self.chunks.len() * CHUNK),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = I> + use<I, T> {
        (0..self.len()).map(I::at)
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.values().enumerate().map(|(index, item)| (I::at(index), item))
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &T> + Clone {
        self.chunks.iter().flat_map(|chunk| chunk.iter()).chain(&self.tail)
    }
}

impl<I: Id, T: Clone> SharedTable<I, T> {
    /// Copies every chunk that is still shared.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.chunks.iter_mut().flat_map(|chunk| Arc::make_mut(chunk).iter_mut()).chain(&mut self.tail)
    }

    /// For side tables that follow another table lazily.
    pub fn entry(&mut self, id: I) -> &mut T
    where
        T: Default,
    {
        while self.len() <= id.index() {
            self.push(T::default());
        }
        &mut self[id]
    }
}

impl<I: Id, T> FromIterator<T> for SharedTable<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        let mut table = Self::default();
        for item in items {
            table.push(item);
        }
        table
    }
}

impl<I: Id, T> Index<I> for SharedTable<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        self.get(id).expect("an id comes from the table that it indexes")
    }
}

impl<I: Id, T: Clone> IndexMut<I> for SharedTable<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        let in_chunks = self.chunks.len() * CHUNK;
        match self.chunks.get_mut(id.index() / CHUNK) {
            Some(chunk) => &mut Arc::make_mut(chunk)[id.index() % CHUNK],
            None => &mut self.tail[id.index() - in_chunks],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::PodId;

    #[test]
    fn it_holds_what_a_vector_would() {
        for len in [0, 1, CHUNK - 1, CHUNK, 3 * CHUNK + 5] {
            let mut table: SharedTable<PodId, usize> = (0..len).collect();
            assert!(table.values().copied().eq(0..len));
            assert!(table.iter().all(|(id, &item)| id.index() == item && table[id] == item));
            assert_eq!((table.len(), table.get(table.next_id())), (len, None));
            *table.entry(PodId::at(len + CHUNK)) = 7;
            assert!(table.values().copied().eq((0..len).chain([0; CHUNK]).chain([7])));
        }
    }

    #[test]
    fn chunks_that_are_over_share_one_blank() {
        let mut table: SharedTable<PodId, usize> = (0..3 * CHUNK).collect();
        table.ids().for_each(|id| table.blank_chunk(id, |&item| item != CHUNK + 1, |_| 0));
        assert!(Arc::ptr_eq(&table.chunks[0], &table.chunks[2]));
        assert!(table.values().copied().eq([0; CHUNK].into_iter().chain(CHUNK..2 * CHUNK).chain([0; CHUNK])));
    }

    #[test]
    fn a_write_copies_one_chunk_and_leaves_the_clone_alone() {
        let len = 3 * CHUNK + 5;
        let mut table: SharedTable<PodId, usize> = (0..len).collect();
        let clone = table.clone();
        table[PodId::at(CHUNK)] = 0;
        table[PodId::at(len - 1)] = 0;
        let shared: Vec<_> = table.chunks.iter().zip(&clone.chunks).map(|(a, b)| Arc::ptr_eq(a, b)).collect();
        assert_eq!(shared, [true, false, true]);
        table.values_mut().for_each(|item| *item += 1);
        assert_eq!([0, CHUNK, len - 1].map(|index| table[PodId::at(index)]), [1, 1, 1]);
        assert!(clone.values().copied().eq(0..len));
    }
}
