import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module';

void NestFactory.createApplicationContext(AppModule, { logger: ['log', 'warn', 'error'] }).then((application) =>
  application.enableShutdownHooks(),
);
