import { useState, type ReactNode } from 'react';
import type { Reads } from '../lib/api.js';
import { compact, number, sum } from '../lib/format.js';
import { Card } from './basics.js';
import type { Tone } from './state.js';

type Point = Reads['throughput'][number];

interface ChartProps {
  title: string;
  points: readonly Point[];
  series: readonly { key: Exclude<keyof Point, 'at'>; tone: Tone }[];
  empty: string;
}

/** A round top for the scale, whose half is whole too. */
function scaleTop(highest: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return [2, 4, 6, 8, 10].find((step) => step * unit >= highest)! * unit;
}

/** Stacked bars. The legend gives the totals, or the figures of the bar under the pointer. */
export function Chart({ title, points, series, empty }: ChartProps): ReactNode {
  const [hovered, setHovered] = useState<number>();
  const highest = Math.max(...points.map((point) => sum(series, ({ key }) => point[key])));
  const top = scaleTop(highest);
  const spansDays = Date.parse(points.at(-1)!.at) - Date.parse(points[0]!.at) > 86_400_000;
  const timeOf = ({ at }: Point): string =>
    new Date(at).toLocaleString([], {
      weekday: spansDays ? 'short' : undefined,
      hour: '2-digit',
      minute: '2-digit',
    });
  const shown = hovered === undefined ? points : points.slice(hovered, hovered + 1);

  const legend = series.map(({ key, tone }) => (
    <span key={key} data-tone={tone}>
      <i className="swatch" />
      {number(sum(shown, (point) => point[key]))} {key}
    </span>
  ));
  return (
    <Card
      title={title}
      aside={
        <>
          {shown.length === 1 && <strong>{timeOf(shown[0]!)}</strong>}
          {legend}
        </>
      }
    >
      <div className="padded">
        <div className="chart" aria-hidden>
          <div className="scale">
            {[top, top / 2, 0].map((value) => (
              <span key={value}>{compact(value)}</span>
            ))}
          </div>
          <div className="bars" onPointerLeave={() => setHovered(undefined)}>
            {points.map((point, index) => (
              <div key={point.at} className="bar" onPointerEnter={() => setHovered(index)}>
                {series.map(({ key, tone }) => (
                  <span
                    key={key}
                    data-tone={tone}
                    style={{ height: `${(point[key] / top) * 100}%`, minHeight: point[key] && 2 }}
                  />
                ))}
              </div>
            ))}
            {highest === 0 && <p className="empty">{empty}</p>}
          </div>
          <div className="times">
            {[0, 1, 2, 3].map((quarter) => (
              <span key={quarter}>{timeOf(points[Math.floor((points.length * quarter) / 4)]!)}</span>
            ))}
            <span>now</span>
          </div>
        </div>
      </div>
    </Card>
  );
}
