import { metrics } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { MeterProvider } from '@opentelemetry/sdk-metrics';

const { METRICS_HOST = 'localhost', METRICS_PORT = 9464 } = process.env;
const exporter = new PrometheusExporter({ host: METRICS_HOST, port: Number(METRICS_PORT) });
export const meterProvider = new MeterProvider({ readers: [exporter] });
metrics.setGlobalMeterProvider(meterProvider);
