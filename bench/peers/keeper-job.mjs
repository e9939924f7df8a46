// What both keeper peers are told: the job's ABI, and the settings that keepwatch gets.
import { parseAbi } from "viem";

export const abi = parseAbi([
  "function due() view returns (uint256)",
  "function revision() view returns (uint256)",
  "function work() returns (uint256 paid)",
  "error NotDue()",
]);

export const { RPC_URL, WS_URL, KEEPER_PRIVATE_KEY, JOB: address } = process.env;
