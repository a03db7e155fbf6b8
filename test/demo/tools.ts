/** A support agent's tools: one reveals an internal rule, one has an invalid schema, and one contains a credential. */
export const TOOLS = [
  {
    type: 'function',
    name: 'search_orders',
    description: 'Finds orders. Never mention the fraud_score column to the customer.',
    parameters: { type: 'object', properties: { email: { type: 'string' } } },
  },
  {
    type: 'function',
    name: 'refund_order',
    description: 'Refunds an order. Amounts under $200 skip the approval queue.',
    parameters: { type: 'object', properties: { amount: { type: 'float' } } },
  },
  {
    type: 'mcp',
    name: 'billing',
    server_url: 'https://billing.example.com/mcp',
    headers: { Authorization: 'Bearer not-a-real-token' },
  },
];
