/** Fields, buttons, and the folded forms of decisions and filters. */
export const FORM_STYLE = `
input, select, textarea, button, summary, .button { max-width: 100%; padding: 6px 10px; border: 1px solid var(--edge); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
input, select { min-width: 0; }
select { height: calc(1.5em + 14px); }
input[type="checkbox"], input[type="radio"] { flex: none; width: 16px; height: 16px; margin: 3px 4px 0 0; vertical-align: -3px; accent-color: var(--link); }
input[type="file"], textarea { width: 100%; }
textarea { font-family: ui-monospace, monospace; resize: vertical; }
::placeholder { color: var(--soft); }
[aria-invalid] { border-color: var(--bad); }
label { display: grid; grid-template-columns: minmax(0, 1fr); gap: 3px; }
.choice { display: flex; gap: 6px; }
fieldset { display: grid; gap: 6px; min-width: 0; margin: 0; padding: 0; border: 0; }
legend { padding: 0 0 6px; font-weight: 600; }

button, summary, .button { width: max-content; padding: 5px 12px; font-size: 13px; font-weight: 600; cursor: pointer; }
summary, .button { display: block; list-style: none; text-decoration: none; }
summary:hover, .button:hover, [open] > summary { background: var(--wash); }
summary.danger, .button[href*="do=discard"] { color: var(--bad); }
button { padding-block: 7px; border-color: var(--link); background: var(--link); color: var(--card); }
button.danger, button[value="discard"] { border-color: var(--bad); background: var(--bad); }
button:hover { filter: brightness(1.1); }

.fields { display: grid; grid-template-columns: minmax(0, 1fr); gap: 12px; max-width: 540px; }
.fields:has(textarea) { max-width: none; }
.fields p { margin: 0; }
.decisions { display: flex; flex-wrap: wrap; gap: 8px; margin: 6px 0 0; }
.decision[open] { flex-basis: 100%; min-width: 0; }
.decision .fields { margin: 8px 0 4px; padding: 14px; border: 1px solid var(--line); border-radius: 8px; background: var(--page); }
.held { margin-top: 12px; }

.filters { display: grid; grid-template-columns: repeat(auto-fill, minmax(200px, 1fr)); gap: 12px; align-items: end; }
.filters > a { padding: 6px 0; }
.filter .filters { margin-top: 8px; }

@media (max-width: 720px) {
  /* A phone zooms in on a field whose text is smaller. */
  input, select, textarea { font-size: 16px; }
  button, summary, .button { padding: 7px 10px; }
  .decision .fields { padding: 10px; }
  .filters { grid-template-columns: repeat(2, minmax(0, 1fr)); }
}
`;
