//! What many cells share is made for the first of them.

use std::cell::RefCell;

use anyhow::Result;

pub struct Memo<K, V>(RefCell<Vec<(K, V)>>);

impl<K: PartialEq, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some((_, value)) = self.0.borrow().iter().rfind(|(known, _)| *known == key) {
            return Ok(value.clone());
        }
        let value = make()?;
        self.0.borrow_mut().push((key, value.clone()));
        Ok(value)
    }

    pub fn values(&self) -> Vec<V> {
        self.0.borrow().iter().map(|(_, value)| value.clone()).collect()
    }
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}
