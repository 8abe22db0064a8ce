//! Hands the engine's logits to the driver, and makes its sampler pick the driver's choice.

use std::sync::Arc;

use candle_core::{Device, Error, Result, Storage, Tensor};
use mistralrs::core::CustomLogitsProcessor;
use pocketbench_protocol::TokenId;
use pocketbench_runner::Driver;

#[derive(Clone)]
pub(crate) struct Steering {
    /// 0, 1, 2, ... for each token of the vocabulary.
    ramp: Tensor,
}

impl Steering {
    pub(crate) fn new(vocabulary: usize) -> Result<Self> {
        let ramp = Tensor::from_iter((0..vocabulary).map(|id| id as f32), &Device::Cpu)?;
        Ok(Self { ramp })
    }

    pub(crate) fn processor(&self, driver: Driver) -> Arc<dyn CustomLogitsProcessor> {
        let steering = self.clone();
        Arc::new(move |logits: &Tensor, _: &[TokenId]| {
            // The sampler has fetched these from any GPU, which waits for its work to end.
            let (storage, layout) = logits.storage_and_layout();
            let (Storage::Cpu(storage), Some((start, end))) =
                (&*storage, layout.contiguous_offsets())
            else {
                return Err(Error::msg("the logits are not one block of CPU memory"));
            };
            let choice = driver.step(&storage.as_slice()?[start..end]);
            steering.logits_for(choice.map_err(|error| Error::msg(format!("{error:#}")))?.token)
        })
    }

    pub(crate) fn always(&self, token: TokenId) -> Arc<dyn CustomLogitsProcessor> {
        let steering = self.clone();
        Arc::new(move |_: &Tensor, _: &[TokenId]| steering.logits_for(token))
    }

    /// The sampler can't be skipped: it copies what it is given, and searches it for the largest
    /// value. A view of the ramp that ends at `token` is the least that leads it there.
    fn logits_for(&self, token: TokenId) -> Result<Tensor> {
        if token as usize >= self.ramp.elem_count() {
            return Err(Error::msg(format!("token {token} is not in the model's vocabulary")));
        }
        self.ramp.narrow(0, 0, token as usize + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_token_of_the_vocabulary_can_be_made_the_largest_and_no_other() {
        let steering = Steering::new(151_936).unwrap();
        for token in [0, 1, 70_000, 151_935] {
            let largest = steering.logits_for(token).unwrap().argmax(0).unwrap();
            assert_eq!(largest.to_scalar::<TokenId>().unwrap(), token);
        }
        assert!(steering.logits_for(151_936).is_err());
    }
}
