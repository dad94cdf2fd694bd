import { type Line, splitLines } from '@quittance/cli';

/** 100 orders with every tenth sent twice, one sent again with another total, and one message cut short. */
export function sampleLines(): Line[] {
  const texts = Array.from({ length: 100 }, (_, index) => {
    const text = JSON.stringify({ id: `order-${index + 1}`, total: 500 + ((index * 37) % 9500) });
    return index % 10 === 0 ? [text, text] : [text];
  }).flat();
  texts.splice(50, 0, '{"id":"order-7","total":1}');
  texts.splice(100, 0, '{"id":"order-101","tot');
  return splitLines(Buffer.from(texts.join('\n')));
}
