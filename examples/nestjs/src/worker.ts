import type { Worker } from 'quittance';
import { workerOf } from 'quittance/nestjs';
import { AppModule } from './app.module';

/** For the `quittance` command. */
export default (): Promise<Worker> => workerOf(AppModule);
