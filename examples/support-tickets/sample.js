// Made-up tickets and orders, written by a model.

export const tickets = [
  'Order A-1001 was due on Monday and has not come. Where is it?',
  'I was charged twice for order A-1002. Please refund one of the payments.',
  'The lamp in order A-1003 arrived with a cracked shade.',
  'Can I still change the delivery address on order A-1004?',
  'I sent order A-1005 back two weeks ago and have had no refund.',
  'Order A-1006 had the blue kettle in it, and I asked for the green one.',
  'Please cancel order A-1007. I placed it by mistake.',
  'Tracking says that order A-1008 was delivered, but it is not here.',
];

/** @type {Record<string, string>} */
export const orderStatus = {
  'A-1001': 'held at the depot, due tomorrow',
  'A-1002': 'paid once, with a second charge reversed',
  'A-1003': 'delivered, and eligible for a replacement',
  'A-1004': 'not yet packed',
  'A-1005': 'returned, with a refund pending',
  'A-1006': 'delivered, with a picking error logged',
  'A-1007': 'not yet packed',
  'A-1008': 'left with a neighbour',
};
