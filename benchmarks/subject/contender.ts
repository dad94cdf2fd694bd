import type { Plan } from '../plan.ts';
import type { Meter } from './meter.ts';

/** Makes its tables and whatever else is not to be measured, and returns what starts it. */
export type Contender = (plan: Plan, meter: Meter) => Promise<Start>;

/** It runs until its process ends. */
export type Start = () => Promise<void>;
