import { AsyncLocalStorage } from 'node:async_hooks';
import {
  Catch,
  Inject,
  Injectable,
  Scope,
  UseFilters,
  UseGuards,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
  type ArgumentsHost,
  type CallHandler,
  type ExecutionContext,
  type Provider,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE, Reflector } from '@nestjs/core';
import { IsEmail } from 'class-validator';
import { map, of } from 'rxjs';
import { describe, expect, it, vi } from 'vitest';
import { NonRetryableError, Step, STEP_CONTEXT, type StepContext } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';

const ONCE = { retry: { attempts: 1 } };

async function boot(...providers: Provider[]) {
  const { cyclone, logs } = await bootApp({ providers });
  const run = async (kind: string, input: unknown = null) => (await cyclone.enqueue(kind, input)).result();
  return { run, logs };
}

describe('enhancers', () => {
  it("run in Nest's order, class before method, in a context of type cyclone", async () => {
    const seen: unknown[] = [];
    const Role = Reflector.createDecorator<string>();
    @Injectable()
    class Guard {
      constructor(private readonly reflector: Reflector) {}
      canActivate(context: ExecutionContext) {
        const [input, ctx] = context.getArgs();
        seen.push([
          context.getType(),
          context.getClass().name,
          this.reflector.get(Role, context.getHandler()),
          input,
          ctx.kind,
        ]);
        return of(true);
      }
    }
    const wrap = (name: string) => ({
      intercept: (_: unknown, next: CallHandler) => next.handle().pipe(map((value) => `${name}(${value})`)),
    });
    @UseGuards(Guard)
    @UseInterceptors(wrap('class'))
    class Handlers {
      @UseInterceptors(wrap('method'))
      @Step('work')
      @Role('admin')
      @UsePipes({ transform: (value: string) => `piped ${value}` })
      work(input: string, ctx: StepContext) {
        return `${input} ${ctx.attempt}`;
      }
    }
    const { run } = await boot(Handlers);
    expect(await run('work', 'x')).toBe('class(method(piped x 1))');
    expect(seen).toEqual([['cyclone', 'Handlers', 'admin', 'x', 'work']]);
  });

  it("keep an interceptor's async context, and pass a snooze through", async () => {
    const storage = new AsyncLocalStorage<string>();
    let calls = 0;
    class Handlers {
      @Step('work')
      @UseInterceptors({
        intercept: (_: unknown, next: CallHandler) => storage.run('inside', () => next.handle()),
      })
      work(_: null, ctx: StepContext) {
        return ++calls === 1 ? ctx.snooze(1) : [storage.getStore(), calls];
      }
    }
    expect(await (await boot(Handlers)).run('work')).toEqual(['inside', 2]);
  });

  it('fail the attempt when a guard refuses', async () => {
    const work = vi.fn();
    class Closed {
      canActivate() {
        return false;
      }
    }
    class Handlers {
      @Step('work', ONCE) @UseGuards(Closed) work() {
        work();
      }
    }
    await expect((await boot(Handlers)).run('work')).rejects.toThrow('Closed refused');
    expect(work).not.toHaveBeenCalled();
  });

  it("leave out the app's global enhancers", async () => {
    const called = vi.fn();
    class Handlers {
      @Step('plain') plain() {
        return 'ok';
      }
      @Step('enhanced', ONCE) @UsePipes({ transform: (value: unknown) => value }) enhanced() {
        throw new Error('own');
      }
    }
    const { run } = await boot(
      Handlers,
      { provide: APP_GUARD, useValue: { canActivate: called } },
      { provide: APP_INTERCEPTOR, useValue: { intercept: called } },
      { provide: APP_PIPE, useValue: { transform: called } },
      { provide: APP_FILTER, useValue: { catch: called } },
    );
    expect(await run('plain')).toBe('ok');
    await expect(run('enhanced')).rejects.toThrow('own');
    expect(called).not.toHaveBeenCalled();
  });

  it('let a filter replace an error, but never turn it into a success', async () => {
    const types: string[] = [];
    @Catch()
    class Swallow {
      catch(_: unknown, host: ArgumentsHost) {
        types.push(host.getType());
        return 'fine';
      }
    }
    @Catch(RangeError)
    class GiveUp {
      catch(error: Error) {
        throw new NonRetryableError(`final: ${error.message}`);
      }
    }
    @UseFilters(Swallow)
    class Handlers {
      @Step('type', ONCE) @UseFilters(GiveUp) type() {
        throw new TypeError('bad type');
      }
      @Step('range') @UseFilters(GiveUp) range() {
        throw new RangeError('bad range');
      }
    }
    const { run } = await boot(Handlers);
    await expect(run('type')).rejects.toThrow('bad type');
    await expect(run('range')).rejects.toThrow('final: bad range');
    expect(types).toEqual(['cyclone']);
  });

  it('validate a class-validator DTO, naming the field', async () => {
    class Signup {
      @IsEmail() email!: string;
    }
    class Handlers {
      @Step('signup', ONCE)
      @UsePipes(new ValidationPipe({ transform: true }))
      signup(input: Signup, _ctx: StepContext) {
        return input instanceof Signup;
      }
    }
    @Step('blind')
    @UsePipes(ValidationPipe)
    class Blind {
      execute(_input: Signup) {}
    }
    const { run, logs } = await boot(Handlers, Blind);
    expect(await run('signup', { email: 'a@example.com' })).toBe(true);
    await expect(run('signup', { email: 'a' })).rejects.toThrow('email must be an email');
    expect(logs).toContainEqual(expect.stringMatching(/^warn: The pipes of Blind.execute cannot see/));
  });
});

describe('scopes', () => {
  it('give each attempt one request scope, shared with its enhancers, that can inject the context', async () => {
    @Injectable()
    class Audit {
      readonly notes: string[] = [];
      constructor(@Inject(STEP_CONTEXT) readonly step: StepContext) {}
    }
    @Injectable()
    class Guard {
      constructor(private readonly audit: Audit) {}
      canActivate() {
        return this.audit.notes.push('guard') > 0;
      }
    }
    @Injectable()
    class Handlers {
      constructor(private readonly audit: Audit) {}
      @Step('work', { retry: { delay: 1 } })
      @UseGuards(Guard)
      work(input: number, ctx: StepContext) {
        this.audit.notes.push(`${input}/${this.audit.step.attempt}`);
        if (ctx.attempt === 1) throw new Error('again');
        return [this.audit.step === ctx, ...this.audit.notes];
      }
    }
    const { run } = await boot(Audit, Handlers);
    expect(await Promise.all([run('work', 1), run('work', 2)])).toEqual([
      [true, 'guard', '1/2'],
      [true, 'guard', '2/2'],
    ]);
  });

  it('make a transient handler anew for each attempt, and keep a singleton', async () => {
    @Injectable({ scope: Scope.TRANSIENT })
    class Guard {
      readonly open = true;
      canActivate() {
        return this.open;
      }
    }
    @Injectable({ scope: Scope.TRANSIENT })
    class Fresh {
      calls = 0;
      @Step('fresh') @UseGuards(Guard) count() {
        return ++this.calls;
      }
    }
    class Kept {
      calls = 0;
      @Step('kept') @UseGuards(Guard) count() {
        return ++this.calls;
      }
    }
    const { run } = await boot(Fresh, Kept);
    expect([await run('fresh'), await run('fresh'), await run('kept'), await run('kept')]).toEqual([
      1, 1, 1, 2,
    ]);
  });
});
