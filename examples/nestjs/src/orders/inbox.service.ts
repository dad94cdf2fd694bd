import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { InboxEntry } from './entities';

@Injectable()
export class InboxService {
  constructor(@InjectRepository(InboxEntry) private readonly entries: Repository<InboxEntry>) {}

  has(id: string): Promise<boolean> {
    return this.entries.existsBy({ id });
  }

  async add(id: string): Promise<void> {
    await this.entries.createQueryBuilder().insert().values({ id }).orIgnore().execute();
  }
}
