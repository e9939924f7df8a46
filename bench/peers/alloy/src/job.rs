//! One paid job: one speculative batch on each head, and a tip that is kept ready. No journal.

use crate::wallet::{Call, Wallet};
use crate::{Result, setting, subscribe};
use alloy::eips::BlockNumberOrTag;
use alloy::primitives::{Address, Bytes, U64, U256};
use alloy::providers::Provider;
use alloy::{sol, sol_types::SolCall};

sol! {
    function due() view returns (uint256);
    function revision() view returns (uint256);
    function work() returns (uint256 paid);
}

pub async fn run() -> Result<()> {
    let to: Address = setting("JOB")?;
    let mut wallet = Wallet::connect().await?;
    let [due, revision, work] = [
        dueCall::SELECTOR,
        revisionCall::SELECTOR,
        workCall::SELECTOR,
    ]
    .map(|selector| wallet.request(to, selector));
    let accepted = wallet.node.call(revision.clone()).await?;
    let mut tip = wallet.node.get_max_priority_fee_per_gas().await?;

    let (_socket, mut heads) = subscribe().await?;
    loop {
        let head = heads.recv().await?;
        let block = BlockNumberOrTag::Number(head.number);
        let mut batch = wallet.batch();
        let runs = batch.add_call::<_, Bytes>("eth_call", &(&due, block))?;
        let current = batch.add_call::<_, Bytes>("eth_call", &(&revision, block))?;
        let paid = batch.add_call::<_, Bytes>("eth_call", &(&work, block))?;
        let estimate = batch.add_call::<_, U64>("eth_estimateGas", &(&work, block))?;
        batch.send().await?;
        if dueCall::abi_decode_returns(&runs.await?)?.is_zero() || current.await? != accepted {
            continue;
        }
        let (Ok(paid), Ok(estimate)) = (paid.await, estimate.await) else {
            continue;
        };
        let base_fee = u128::from(head.base_fee_per_gas.unwrap_or_default());
        if workCall::abi_decode_returns(&paid)? < U256::from(estimate) * U256::from(base_fee + tip)
        {
            continue;
        }
        let call = Call {
            to,
            input: workCall::SELECTOR.into(),
            estimate: estimate.to(),
        };
        wallet.send(vec![call], base_fee, tip).await?;
        tip = wallet.node.get_max_priority_fee_per_gas().await?;
    }
}
