//! The cells of bundles and of a server, whose sizes and pace are unknown.

use anyhow::Result;
use pocketbench_peers::Weights;
use pocketbench_protocol::Engine;

use super::cells::{Listed, inputs};
use crate::command::run::part::Part;
use crate::measure::SERVER_BACKEND;
use crate::options::{distinct, product};
use crate::outside::OPENAI;
use crate::prompts::Prompts;

pub(super) fn list(part: &Part) -> Result<Vec<Listed>> {
    let (args, usual) = (part.args, Prompts::usual(None, false)?);
    let prompts = part.prompts.as_ref().unwrap_or(&usual);
    let mut routes: Vec<(Engine, String, String, String)> = Vec::new();
    for (bundle, found) in product(&part.bundles, &part.outside.tools) {
        let weights = Weights::Bundle(bundle);
        let usual = found.usual_backend(weights);
        if usual.is_none() && args.engine.is_empty() {
            continue;
        }
        let usual = usual.filter(|_| !args.given.has("backend"));
        for backend in usual.map_or_else(|| args.backends(), |backend| vec![backend]) {
            let threads = match &args.threads[..] {
                _ if !found.tool.takes_threads(&backend, weights) => vec!["-".into()],
                [] => vec!["usual".into()],
                counts => counts.iter().map(u32::to_string).collect(),
            };
            let route = |it| (found.engine.clone(), backend.to_string(), bundle.name.clone(), it);
            routes.extend(threads.into_iter().map(route));
        }
    }
    if let Some(server) = &part.outside.server {
        let own = ["the server's own".to_owned()];
        for model in if server.models.is_empty() { &own[..] } else { &server.models } {
            routes.push((OPENAI.parse()?, SERVER_BACKEND.into(), model.clone(), "-".into()));
        }
    }
    let listed = |((engine, backend, model, threads), out): (&(Engine, _, _, _), _)| {
        let count = prompts.likely_lengths().len();
        let cases = format!("{count} x {} in, {out} out", inputs(prompts, None));
        let rounds = args.rounds.of(engine, args.precision).0.to_string();
        let route = [backend, model, threads].map(String::clone);
        let fields = [engine.to_string()].into_iter().chain(route);
        Listed { fields: fields.chain([cases, rounds, String::new()]).collect(), seconds: None }
    };
    Ok(product(&distinct(routes), &distinct(args.gen_tokens.clone())).map(listed).collect())
}
