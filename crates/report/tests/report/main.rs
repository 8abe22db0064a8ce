//! One test binary, so that the crate is linked once.
#![cfg(test)]

mod browser;
mod budgets;
mod bundles;
mod charts;
mod chromium;
mod comparing;
mod comparisons;
mod damage;
mod documents;
mod escaping;
mod filters;
mod gate_rates;
mod headlines;
mod html;
mod marks;
mod misleading;
mod printing;
mod quality;
mod rankings;
mod recommending;
mod schema;
mod spreadsheets;
mod tables;
mod terminals;
mod topics;
mod verdicts;
