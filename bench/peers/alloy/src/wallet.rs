//! A local nonce, local signing with libsecp256k1, and sends in one batch.

use crate::{Result, setting};
use alloy::consensus::{SignableTransaction, TxEip1559};
use alloy::eips::Encodable2718;
use alloy::network::TxSignerSync;
use alloy::primitives::{Address, B256, Bytes};
use alloy::providers::{Provider, RootProvider};
use alloy::rpc::{client::BatchRequest, types::TransactionRequest};
use alloy::signers::local::Secp256k1Signer;
use futures_util::future::try_join_all;

pub struct Wallet {
    pub node: RootProvider,
    signer: Secp256k1Signer,
    chain_id: u64,
    nonce: u64,
}

pub struct Call {
    pub to: Address,
    pub input: Bytes,
    pub estimate: u64,
}

impl Wallet {
    pub async fn connect() -> Result<Self> {
        let node: RootProvider = RootProvider::new_http(setting("RPC_URL")?);
        let signer: Secp256k1Signer = setting("KEEPER_PRIVATE_KEY")?;
        Ok(Self {
            chain_id: node.get_chain_id().await?,
            nonce: node.get_transaction_count(signer.address()).await?,
            node,
            signer,
        })
    }

    pub fn request(&self, to: Address, input: impl Into<Bytes>) -> TransactionRequest {
        let request = TransactionRequest::default().from(self.signer.address());
        request.to(to).input(input.into().into())
    }

    pub fn batch(&self) -> BatchRequest<'_> {
        BatchRequest::new(self.node.client())
    }

    pub async fn send(&mut self, calls: Vec<Call>, base_fee: u128, tip: u128) -> Result<()> {
        let mut batch = BatchRequest::new(self.node.client());
        let mut hashes = Vec::new();
        for call in calls {
            let mut transaction = TxEip1559 {
                chain_id: self.chain_id,
                nonce: self.nonce,
                to: call.to.into(),
                input: call.input,
                gas_limit: call.estimate * 6 / 5,
                max_fee_per_gas: 2 * base_fee + tip,
                max_priority_fee_per_gas: tip,
                ..Default::default()
            };
            self.nonce += 1;
            let signature = self.signer.sign_transaction_sync(&mut transaction)?;
            let raw = Bytes::from(transaction.into_signed(signature).encoded_2718());
            hashes.push(batch.add_call::<_, B256>("eth_sendRawTransaction", &(raw,))?);
        }
        batch.send().await?;
        try_join_all(hashes).await?;
        Ok(())
    }
}
