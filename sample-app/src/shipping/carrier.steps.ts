import { Injectable } from '@nestjs/common';
import { Step } from 'nestjs-cyclone';

export interface Shipment {
  orderId: string;
  holds: { quantity: number }[];
}

export interface Parcel {
  tracking: string;
  pieces: number;
}

/** Stands in for a carrier's API, and has the options that a real one would need. */
@Injectable()
export class Carrier {
  @Step('print-label', { timeout: '30s', retry: { attempts: 5 }, rateLimit: { limit: 50, per: '1s' } })
  printLabel({ orderId, holds }: Shipment): Parcel {
    const pieces = holds.reduce((sum, hold) => sum + hold.quantity, 0);
    return { tracking: `CY-${orderId.slice(0, 8).toUpperCase()}`, pieces };
  }

  @Step('hand-over')
  handOver(parcel: Parcel): Parcel {
    return parcel;
  }
}
