module.exports = { networks: { hardhat: JSON.parse(process.env.HARDHAT_SETTINGS) } };
