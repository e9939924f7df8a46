// Geth's own node, pool, block builder and RPC server on an in-memory chain, for tests and
// benchmarks. It has no peers. In place of a consensus client, the "dev" namespace makes blocks.
// The first line of output is the address that serves HTTP and WebSocket.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/eth"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/eth/filters"
	"github.com/ethereum/go-ethereum/miner"
	"github.com/ethereum/go-ethereum/node"
	"github.com/ethereum/go-ethereum/p2p"
	"github.com/ethereum/go-ethereum/rpc"
)

type devAPI struct {
	mutex       sync.Mutex
	backend     *eth.Ethereum
	finalityLag uint64
}

// Mine builds a block from the pool and makes it the head. A parent below the head causes a reorg.
// Unless its time is given, the block follows the clock.
func (api *devAPI) Mine(ctx context.Context, parentHash *common.Hash, at *uint64) (uint64, error) {
	api.mutex.Lock()
	defer api.mutex.Unlock()
	chain, pool := api.backend.BlockChain(), api.backend.TxPool()
	parent := chain.CurrentBlock()
	if parentHash != nil {
		if parent = chain.GetHeaderByHash(*parentHash); parent == nil {
			return 0, errors.New("unknown parent")
		}
	}
	// The pool takes in transactions and heads in the background.
	if err := pool.Sync(); err != nil {
		return 0, err
	}
	args := &miner.BuildPayloadArgs{
		Parent:      parent.Hash(),
		Timestamp:   max(parent.Time+1, uint64(time.Now().Unix())),
		Withdrawals: types.Withdrawals{},
		BeaconRoot:  &common.Hash{},
	}
	if at != nil {
		args.Timestamp = *at
	}
	rand.Read(args.Random[:])
	block, _, err := api.backend.Miner().BuildTestingPayload(args, nil, false, nil)
	if err != nil {
		return 0, err
	}
	if _, err := chain.InsertBlockWithoutSetHead(ctx, block, false); err != nil {
		return 0, err
	}
	if _, err := chain.SetCanonical(block); err != nil {
		return 0, err
	}
	head := block.NumberU64()
	final := chain.GetHeaderByNumber(head - min(head, api.finalityLag))
	chain.SetFinalized(final)
	chain.SetSafe(final)
	return head, pool.Sync()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	config := ethconfig.Defaults
	config.SyncMode = ethconfig.FullSync
	config.DatabaseCache, config.TrieCleanCache, config.SnapshotCache = 16, 16, 16
	nodeConfig := node.DefaultConfig
	nodeConfig.DataDir = ""
	nodeConfig.P2P = p2p.Config{NoDiscovery: true, NoDial: true}
	nodeConfig.HTTPHost, nodeConfig.WSHost = "127.0.0.1", "127.0.0.1"
	nodeConfig.HTTPPort, nodeConfig.WSPort = 0, 0
	nodeConfig.HTTPModules = []string{"eth", "net", "web3", "txpool", "dev"}
	nodeConfig.WSModules = nodeConfig.HTTPModules

	api := &devAPI{}
	genesis := flag.String("genesis", "", "the genesis, as JSON")
	flag.Uint64Var(&api.finalityLag, "finalitylag", 2, "blocks from the finalized one to the head")
	// These have the names and defaults of geth's own flags.
	pool := &config.TxPool
	flag.BoolVar(&pool.NoLocals, "txpool.nolocals", pool.NoLocals, "")
	flag.Uint64Var(&pool.PriceLimit, "txpool.pricelimit", pool.PriceLimit, "")
	flag.Uint64Var(&pool.PriceBump, "txpool.pricebump", pool.PriceBump, "")
	flag.Uint64Var(&pool.GlobalSlots, "txpool.globalslots", pool.GlobalSlots, "")
	flag.Uint64Var(&pool.GlobalQueue, "txpool.globalqueue", pool.GlobalQueue, "")
	flag.Uint64Var(&config.RangeLimit, "rpc.rangelimit", config.RangeLimit, "")
	flag.IntVar(&config.LogQueryLimit, "rpc.logquerylimit", config.LogQueryLimit, "")
	flag.Uint64Var(&config.RPCGasCap, "rpc.gascap", config.RPCGasCap, "")
	flag.DurationVar(&config.RPCEVMTimeout, "rpc.evmtimeout", config.RPCEVMTimeout, "")
	flag.IntVar(&nodeConfig.BatchRequestLimit, "rpc.batch-request-limit", nodeConfig.BatchRequestLimit, "")
	flag.IntVar(&nodeConfig.BatchResponseMaxSize, "rpc.batch-response-max-size", nodeConfig.BatchResponseMaxSize, "")
	flag.Parse()

	check(json.Unmarshal([]byte(*genesis), &config.Genesis))
	maps.Copy(config.Genesis.Alloc, core.SystemContractAllocs())
	config.Miner.GasCeil = config.Genesis.GasLimit

	stack, err := node.New(&nodeConfig)
	check(err)
	api.backend, err = eth.New(stack, &config)
	check(err)
	logs := filters.NewFilterSystem(api.backend.APIBackend, filters.Config{
		LogCacheSize:  config.FilterLogCacheSize,
		LogQueryLimit: config.LogQueryLimit,
		RangeLimit:    config.RangeLimit,
	})
	stack.RegisterAPIs([]rpc.API{
		{Namespace: "eth", Service: filters.NewFilterAPI(logs)},
		{Namespace: "dev", Service: api},
	})
	check(stack.Start())
	api.backend.SetSynced()
	fmt.Println(stack.HTTPEndpoint())

	// Ends with the process that started it, however that ends.
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}
