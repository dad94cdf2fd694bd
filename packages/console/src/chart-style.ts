/** Bars over time, and the chain of responsibility. */
export const CHART_STYLE = `
figure { margin: 0; }
figure svg { display: block; width: 100%; height: 120px; border-top: 1px dashed var(--line); border-bottom: 1px solid var(--line); }
figcaption { display: flex; flex-wrap: wrap; justify-content: space-between; margin-top: 6px; font-size: 12px; }
.done { --tone: var(--good); }
.open, .person { --tone: var(--open); }
.failed { --tone: var(--bad); }
rect, circle { fill: var(--tone, var(--soft)); }
.legend { margin: 0 8px; white-space: nowrap; }
.legend::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 5px; background: var(--tone); }

.lanes { display: grid; grid-template-columns: repeat(6, 56px); color: var(--soft); font-size: 12px; text-align: center; }
.chain { min-width: 760px; margin: 4px 0 0; padding: 0; list-style: none; }
.chain li { position: relative; display: flex; gap: 14px; align-items: baseline; padding: 5px 0 5px 348px; overflow-wrap: anywhere; }
.chain li:hover { background: var(--wash); }
.chain time { color: var(--soft); font-size: 12px; }
.chain svg { position: absolute; top: 0; left: 0; width: 336px; height: 100%; }
.chain line { stroke: var(--soft); stroke-width: 2; stroke-linecap: square; }
.chain .lane { stroke: var(--line); stroke-width: 1; }
.chain circle { stroke: var(--card); stroke-width: 2; }
`;
