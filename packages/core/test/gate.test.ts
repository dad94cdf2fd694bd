import { expect, test } from 'vitest';
import { acknowledge, rejectToBroker } from '../src/settle/gate.ts';
import { Proof } from '../src/settle/proof.ts';

const identity = (workflow, key = 'a', tenant = '') => ({ workflow, key, tenant });
const step = (workflow) => ({ handler: { policy: { workflow } } });
const effect = (operation, deliveryId = 'd1') => Proof.ofEffect({ operation, publication: 'complete' }, deliveryId);

const inFlight = {
  delivery: { body: null, headers: [] },
  arrival: { id: 'd1' },
  operations: [{ identity: identity('record') }, { identity: identity('charge') }],
};
const steps = [step('record'), step('charge')];
const recorded = effect(identity('record'));

test.each(['received', 'reserved', 'pending-effect', 'effect-indeterminate', 'terminal-failure', 'effect-confirmed'])(
  'the mere claim that an operation is %s makes no proof',
  (state) => {
    expect(() => Proof.ofEffect({ state }, 'd1')).toThrow('proves no effect');
  },
);

test('a receipt makes no proof while a publication is outstanding', () => {
  expect(() =>
    Proof.ofEffect({ operation: identity('record'), publication: 'pending', awaitsPublication: true }, 'd1'),
  ).toThrow('proves no effect');
});

test('an ack needs a proof from every handler, or one of custody', () => {
  expect(() => acknowledge(inFlight, [step('record')], [])).toThrow('Refusing to ack');
  expect(() => acknowledge(inFlight, [], [])).toThrow('Refusing to ack');
  expect(() => acknowledge(inFlight, steps, [recorded])).toThrow('Refusing to ack');
  expect(acknowledge(inFlight, steps, [recorded, effect(identity('charge'))]).action).toBe('ack');
  expect(acknowledge(inFlight, steps, [Proof.ofCustody({ custodyId: '1', deliveryId: 'd1' })]).action).toBe('ack');
});

test.each([
  ['the same proof twice', recorded],
  ['another key', effect(identity('charge', 'b'))],
  ['another tenant', effect(identity('charge', 'a', 'acme'))],
  ['another workflow', effect(identity('refund'))],
  ['another delivery', effect(identity('charge'), 'd2')],
  ["another delivery's custody", Proof.ofCustody({ custodyId: '1', deliveryId: 'd2' })],
  ["another delivery's copy", Proof.ofCopy({ status: 'confirmed', deliveryId: 'd2' })],
])('an ack is refused on the evidence of %s', (_, other) => {
  expect(() => acknowledge(inFlight, steps, [recorded, other])).toThrow('Refusing to ack: 1 of 2');
});

test("a later step's proof does not make up for an earlier one's", () => {
  expect(() => acknowledge(inFlight, steps, [effect(identity('charge'))])).toThrow('Refusing to ack: 1 of 2');
});

test('two proofs do not ack three steps', () => {
  const three = { ...inFlight, operations: [...inFlight.operations, { identity: identity('ship') }] };
  const proofs = [recorded, effect(identity('charge'))];
  expect(() => acknowledge(three, [...steps, step('ship')], proofs)).toThrow('Refusing to ack: 2 of 3');
});

test('a proof that ends the list stands for the steps after it, and for none before it', () => {
  const ending = (workflow) =>
    Proof.ofEffect({ operation: identity(workflow), publication: 'complete', ending: 'compensated' }, 'd1');
  expect(acknowledge(inFlight, steps, [ending('record')]).action).toBe('ack');
  expect(() => acknowledge(inFlight, steps, [ending('charge')])).toThrow('Refusing to ack');
});

test('only a stored row or a confirmed copy proves that another holder has the message', () => {
  expect(() => Proof.ofCustody({ deliveryId: 'd1' })).toThrow('proves no custody');
  expect(() => Proof.ofCopy({ status: 'unknown', deliveryId: 'd1' })).toThrow('proves no custody');
  expect(acknowledge(inFlight, steps, [Proof.ofCopy({ status: 'confirmed', deliveryId: 'd1' })]).action).toBe('ack');
});

test('a message is rejected only to a broker that would keep it', () => {
  const { delivery } = inFlight;
  expect(() => rejectToBroker(delivery, { canReject: false }, 'malformed')).toThrow('Refusing to reject');
  expect(rejectToBroker(delivery, { canReject: true }, 'malformed')).toEqual({
    action: 'reject',
    delivery,
    reason: 'malformed',
  });
});
