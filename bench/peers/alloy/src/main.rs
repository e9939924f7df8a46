//! Keepers as a practised user of alloy writes them. `alloy-keeper job` serves one paid job, and
//! `alloy-keeper board` serves many unpaid ones. Their settings come from the environment.

mod board;
mod job;
mod wallet;

use alloy::providers::{Provider, RootProvider, WsConnect};
use alloy::pubsub::Subscription;
use alloy::rpc::{client::ClientBuilder, types::Header};
use std::{env, str::FromStr};
use tokio::runtime::Builder;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn setting<T: FromStr>(name: &str) -> Result<T> {
    let value = env::var(name).ok().and_then(|text| text.parse().ok());
    value.ok_or_else(|| format!("{name} is missing or malformed").into())
}

/// The heads last as long as the provider that comes with them.
async fn subscribe() -> Result<(RootProvider, Subscription<Header>)> {
    let socket = WsConnect::new(setting::<String>("WS_URL")?);
    let provider = RootProvider::new(ClientBuilder::default().ws(socket).await?);
    let heads = provider.subscribe_blocks().await?;
    Ok((provider, heads))
}

fn main() -> Result<()> {
    let start = |mut builder: Builder| builder.enable_all().build();
    match env::args().nth(1).as_deref() {
        // One job has nothing to share out, and is quicker without hand-overs between threads.
        Some("job") => start(Builder::new_current_thread())?.block_on(job::run()),
        Some("board") => start(Builder::new_multi_thread())?.block_on(board::run()),
        _ => Err("usage: alloy-keeper job|board".into()),
    }
}
