import { type CustodyFilter, type OperationState, pageAfter } from '@quittance/core';
import { csvOf, everyPage } from './csv.ts';
import { CSV_COLUMNS } from './csv-lists.ts';
import { deadLettersIn, filterIn } from './custody-filter.ts';
import { actionFilterIn } from './pages/activity.ts';
import { Refusal } from './refusal.ts';
import type { Download, Visit } from './visit.ts';

type List = (visit: Visit) => Promise<AsyncIterable<string>>;

const LISTS = new Map<string, List>([
  [
    'failures',
    async (visit): ReturnType<List> =>
      csvOf(CSV_COLUMNS.failures, [(await visit.ledger.failures(filterIn(visit), { exact: true })).groups]),
  ],
  ['failed', (visit): ReturnType<List> => messages(visit, deadLettersIn(visit))],
  ['waiting', (visit): ReturnType<List> => messages(visit, { ...filterIn(visit), needsPerson: true })],
  ['operations', operations],
  ['actions', actions],
]);

/**
 * A whole list as CSV. It takes the parameters of the page that shows that list. A file cannot say that a shard is
 * missing, so it is refused while one is down.
 */
export async function download(visit: Visit): Promise<Download> {
  const name = visit.asked('of') ?? '';
  const list = LISTS.get(name);
  if (!list) throw new Refusal(404, 'There is no such list.');
  if (visit.otherShards?.length)
    throw new Refusal(403, 'This console shows one shard. Start it with --worker to export a list.');
  return {
    filename: `quittance-${name}.csv`,
    type: 'text/csv; charset=utf-8',
    content: await list({ ...visit, ledger: visit.whole }),
  };
}

async function messages({ ledger }: Visit, filter: CustodyFilter): ReturnType<List> {
  const pages = await everyPage((page) => ledger.custody({ ...filter, ...page }), pageAfter);
  return csvOf(CSV_COLUMNS.custody, pages);
}

async function operations({ ledger, asked }: Visit): ReturnType<List> {
  const filter = {
    workflow: asked('workflow'),
    tenant: asked('tenant'),
    state: asked('state') as OperationState | undefined,
    compensated: asked('compensated') ? true : undefined,
  };
  const pages = await everyPage((page) => ledger.list({ ...filter, ...page }), pageAfter);
  return csvOf(CSV_COLUMNS.operations, pages);
}

async function actions(visit: Visit): ReturnType<List> {
  const filter = actionFilterIn(visit);
  return csvOf(CSV_COLUMNS.actions, await everyPage((page) => visit.ledger.actions({ ...filter, ...page }), pageAfter));
}
