import rhea, { type EventContext } from 'rhea';
import { type Client, PREFETCH } from './client.ts';

export const consume: Client<{ url: string; address: string }> = async ({ url, address }, handle) => {
  const { hostname: host, port, username, password } = new URL(url);
  const receiver = rhea
    .create_container()
    .connect({ host, port: Number(port), username, password })
    .open_receiver({ source: `/queues/${address}`, autoaccept: false, credit_window: 0 });
  let finished = 0;
  receiver.on('message', async ({ message, delivery }: EventContext) => {
    await handle(message?.body.content);
    delivery?.accept();
    if (++finished % (PREFETCH / 2) === 0) receiver.add_credit(PREFETCH / 2);
  });
  receiver.add_credit(PREFETCH);
};
