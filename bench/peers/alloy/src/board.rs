//! Many jobs: Multicall3 in parallel requests whose calldata is encoded once, then one batch of
//! estimates, then one batch of sends.

use crate::wallet::{Call, Wallet};
use crate::{Result, setting, subscribe};
use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, U64, U128, U256};
use alloy::providers::bindings::IMulticall3::{self, tryAggregateCall};
use alloy::providers::{Provider, RootProvider};
use alloy::rpc::types::{Header, TransactionRequest};
use alloy::{sol, sol_types::SolCall};
use futures_util::future::try_join_all;
use std::{collections::HashSet, ops::Range};

sol! {
    function due(uint256 id) view returns (bool);
    function work(uint256 id);
}

#[derive(Clone)]
struct Chunk {
    ids: Range<usize>,
    request: TransactionRequest,
}

fn plan_chunks(wallet: &Wallet, board: Address) -> Result<Vec<Chunk>> {
    let (jobs, size): (usize, usize) = (setting("JOBS")?, setting("CHUNK")?);
    let multicall = setting("MULTICALL")?;
    let view = |id| IMulticall3::Call {
        target: board,
        callData: dueCall { id: U256::from(id) }.abi_encode().into(),
    };
    let chunk = |first| {
        let ids = first..jobs.min(first + size);
        let calls = ids.clone().map(view).collect();
        let input = tryAggregateCall {
            requireSuccess: false,
            calls,
        }
        .abi_encode();
        Chunk {
            ids,
            request: wallet.request(multicall, input),
        }
    };
    Ok((0..jobs).step_by(size).map(chunk).collect())
}

async fn read_due(node: RootProvider, chunk: Chunk, block: u64) -> Result<Vec<usize>> {
    let reply = node.call(chunk.request).number(block).await?;
    let is_due = |answer: &IMulticall3::Result| {
        answer.success && dueCall::abi_decode_returns(&answer.returnData).unwrap_or(false)
    };
    let answers = chunk.ids.zip(tryAggregateCall::abi_decode_returns(&reply)?);
    Ok(answers
        .filter_map(|(id, answer)| is_due(&answer).then_some(id))
        .collect())
}

/// Gives the jobs that it started.
async fn start(
    wallet: &mut Wallet,
    to: Address,
    ids: &[usize],
    head: &Header,
) -> Result<Vec<usize>> {
    let block = BlockNumberOrTag::Number(head.number);
    let mut batch = wallet.batch();
    let tip = batch.add_call::<_, U128>("eth_maxPriorityFeePerGas", &[(); 0])?;
    let mut estimates = Vec::new();
    for &id in ids {
        let input = workCall { id: U256::from(id) }.abi_encode();
        let params = (wallet.request(to, input.clone()), block);
        estimates.push((
            id,
            input,
            batch.add_call::<_, U64>("eth_estimateGas", &params)?,
        ));
    }
    batch.send().await?;

    let (mut started, mut calls) = (Vec::new(), Vec::new());
    for (id, input, estimate) in estimates {
        let Ok(estimate) = estimate.await else {
            continue;
        };
        started.push(id);
        calls.push(Call {
            to,
            input: input.into(),
            estimate: estimate.to(),
        });
    }
    if !calls.is_empty() {
        let base_fee = head.base_fee_per_gas.unwrap_or_default().into();
        wallet.send(calls, base_fee, tip.await?.to()).await?;
    }
    Ok(started)
}

pub async fn run() -> Result<()> {
    let (board, per_block) = (setting("BOARD")?, setting("PER_BLOCK")?);
    let mut wallet = Wallet::connect().await?;
    let chunks = plan_chunks(&wallet, board)?;
    let mut open = HashSet::new();

    let (_socket, mut heads) = subscribe().await?;
    loop {
        let head = heads.recv().await?;
        let read =
            |chunk: &Chunk| tokio::spawn(read_due(wallet.node.clone(), chunk.clone(), head.number));
        let replies = try_join_all(chunks.iter().map(read)).await?;
        let mut due = replies.into_iter().collect::<Result<Vec<_>>>()?.concat();
        open.retain(|id| due.binary_search(id).is_ok());
        due.retain(|id| !open.contains(id));
        due.truncate(per_block);
        if !due.is_empty() {
            open.extend(start(&mut wallet, board, &due, &head).await?);
        }
    }
}
