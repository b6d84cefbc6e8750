/** What the mix declares and the checker expects. */
export const RULES = {
  concurrency: 2,
  rate: { limit: 20, per: 1000 },
  accounts: 20,
  openingBalance: 1000,
};
