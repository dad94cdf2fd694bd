import { Column, Entity, PrimaryColumn, PrimaryGeneratedColumn } from 'typeorm';

@Entity('products')
export class Product {
  @PrimaryColumn() id!: string;
  @Column() stock!: number;
}

@Entity('orders')
export class Order {
  @PrimaryGeneratedColumn() id!: number;
  @Column() reference!: string;
  @Column() product!: string;
  @Column() quantity!: number;
}

@Entity('inbox')
export class InboxEntry {
  @PrimaryColumn() id!: string;
}
