//! A server's cases, timed from its client.

use std::time::Instant;

use pocketbench_device::Stop;
use pocketbench_external::{Prompt, Server};
use pocketbench_protocol::Failure;
use pocketbench_results::{Cell, Check, Sample};

use super::contract::Begun;
use crate::check::unchecked;
use crate::executor::Executor;
use crate::executor::contract::NO_CASE;
use crate::managed::{Clocked, Input};
use crate::{Identity, ManagedDevice, Progress};

#[derive(Clone)]
pub(crate) struct ServerExecutor {
    pub server: Server,
    pub model: String,
    /// One for each case.
    pub prompts: Vec<Prompt>,
}

impl Executor for ServerExecutor {
    fn inputs(&self) -> &[Input] {
        &[]
    }

    fn identity(&self, system: &str) -> Identity {
        Identity::new(&self.server.address.of(""), Some(&self.prompts), system)
    }

    fn check(&self, _: &mut Cell, _: &mut ManagedDevice, _: &dyn Progress) -> Result<Check, Stop> {
        Ok(unchecked("a server gives no logits"))
    }

    fn begin_round<'a, 'd: 'a>(
        &'a self,
        cell: &'a Cell,
        _: u32,
        device: &mut ManagedDevice<'d>,
        cool: &dyn Fn(&mut ManagedDevice) -> Result<bool, Stop>,
    ) -> Result<Begun<'a>, Stop> {
        let Self { server, model, prompts } = self;
        cool(device)?;
        let mut connection = server.connect(device.device, &device.limits)?;
        // A server may load its model only when it is asked, or have let it go since.
        let longest = cell.workload.iter().zip(prompts).max_by_key(|(case, _)| case.prompt_tokens);
        let (_, longest) = longest.ok_or(Failure::failed(NO_CASE))?;
        device.guard(|_| connection.length(model, longest))?;
        let run = move |index: usize, sample: &mut Sample| {
            let started = Instant::now();
            sample.report(connection.time(
                model,
                &prompts[index],
                cell.workload[index].gen_tokens,
            )?);
            Ok(Clocked::since(started))
        };
        Ok(Begun { record: None, available_bytes: None, run: Box::new(run) })
    }
}
