import { metrics } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';

export const meterProvider = new MeterProvider({ readers: [new PrometheusExporter()] });
metrics.setGlobalMeterProvider(meterProvider);
