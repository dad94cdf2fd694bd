import type { CustodyFilter, OperationState } from '@quittance/core';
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

/** A whole list as CSV. It takes the parameters of the page that shows that list. */
export async function download(visit: Visit): Promise<Download> {
  const name = visit.asked('of') ?? '';
  const list = LISTS.get(name);
  if (!list) throw new Refusal(404, 'There is no such list.');
  return { filename: `quittance-${name}.csv`, type: 'text/csv; charset=utf-8', content: await list(visit) };
}

async function messages({ ledger }: Visit, filter: CustodyFilter): ReturnType<List> {
  const pages = await everyPage(
    (page) => ledger.custody({ ...filter, ...page }),
    ({ custodyId }) => custodyId,
  );
  return csvOf(CSV_COLUMNS.custody, pages);
}

async function operations({ ledger, asked }: Visit): ReturnType<List> {
  const filter = {
    workflow: asked('workflow'),
    tenant: asked('tenant'),
    state: asked('state') as OperationState | undefined,
  };
  const pages = await everyPage(
    (page) => ledger.list({ ...filter, ...page }),
    ({ cursor }) => cursor,
  );
  return csvOf(CSV_COLUMNS.operations, pages);
}

async function actions(visit: Visit): ReturnType<List> {
  const filter = actionFilterIn(visit);
  return csvOf(
    CSV_COLUMNS.actions,
    await everyPage(
      (page) => visit.ledger.actions({ ...filter, ...page }),
      ({ id }) => id,
    ),
  );
}
