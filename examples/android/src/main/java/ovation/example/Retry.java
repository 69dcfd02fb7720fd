package ovation.example;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import ovation.v1.ClientFrame;
import ovation.v1.Error;
import ovation.v1.ErrorCode;
import ovation.v1.Reply;

/** Repeats one request, under one request id, until its outcome is known or time runs out. */
final class Retry {
  /** Half of the time for which the server remembers a request id. */
  private static final long PATIENCE_MS = 30_000;

  private final ScheduledExecutorService loop;
  private final Function<ClientFrame.Builder, CompletableFuture<Reply>> call;
  private final ClientFrame.Builder frame;
  private final CompletableFuture<Reply> result = new CompletableFuture<>();
  // The wall clock, since nanoTime stands still while a phone sleeps.
  private final long endsAt = System.currentTimeMillis() + PATIENCE_MS;
  private boolean inDoubt;
  private int failures;

  Retry(ScheduledExecutorService loop,
      Function<ClientFrame.Builder, CompletableFuture<Reply>> call, ClientFrame.Builder frame) {
    this.loop = loop;
    this.call = call;
    this.frame = frame;
  }

  /** Full jitter, so that a crowd does not return all at once. */
  static long backoffMs(int failures) {
    return (long) (Math.random() * Math.min(20_000, 500 * Math.pow(2, failures)));
  }

  static Reply error(ErrorCode code) {
    return Reply.newBuilder().setError(Error.newBuilder().setCode(code)).build();
  }

  CompletableFuture<Reply> start() {
    loop.execute(this::attempt);
    return result;
  }

  private void attempt() {
    if (System.currentTimeMillis() < endsAt) {
      call.apply(frame).thenAccept(this::answered);
    } else {
      finish(error(ErrorCode.ERROR_CODE_UNAVAILABLE));
    }
  }

  private void answered(Reply reply) {
    ErrorCode code = reply.getError().getCode();
    boolean unknown = code == ErrorCode.ERROR_CODE_OUTCOME_UNKNOWN;
    inDoubt |= unknown;
    if (unknown || code == ErrorCode.ERROR_CODE_UNAVAILABLE) {
      long waitMs = reply.getError().getRetryAfterMs() + backoffMs(failures++);
      loop.schedule(this::attempt, waitMs, TimeUnit.MILLISECONDS);
    } else {
      finish(reply);
    }
  }

  /** A refusal says nothing about an earlier attempt. */
  private void finish(Reply reply) {
    boolean unknown = reply.hasError() && inDoubt;
    result.complete(unknown ? error(ErrorCode.ERROR_CODE_OUTCOME_UNKNOWN) : reply);
  }
}
