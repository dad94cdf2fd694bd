import { TypeOrmModule } from '@nestjs/typeorm';
import { setting } from './settings';

export const DatabaseModule = TypeOrmModule.forRootAsync({
  useFactory: () => ({ type: 'postgres', url: setting('DATABASE_URL'), autoLoadEntities: true }),
});
