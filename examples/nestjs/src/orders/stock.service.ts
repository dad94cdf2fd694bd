import { Injectable } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Repository } from 'typeorm';
import { Product } from './entities';

export class UnknownProduct extends Error {}

@Injectable()
export class StockService {
  constructor(@InjectRepository(Product) private readonly products: Repository<Product>) {}

  async take(id: string, quantity: number): Promise<void> {
    const { affected } = await this.products.decrement({ id }, 'stock', quantity);
    if (affected === 0) throw new UnknownProduct('The product is not in the catalogue yet.');
  }
}
