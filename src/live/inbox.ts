import { type Task, TaskQueue } from "../core/tasks.js";

/**
 * Serializes all reads and writes of one site. Messages run in arrival order, and only one at a time enters `tasks`, so
 * that a plan, a timer or a read never waits for the entire backlog.
 */
export class Inbox {
  readonly tasks: TaskQueue;
  private readonly messages: Task[] = [];
  private isMessageRunning = false;
  private isPaused = false;

  /** @param onError receives any error that a task throws. */
  constructor(onError: (error: unknown) => void) {
    this.tasks = new TaskQueue(onError);
  }

  get isEmpty(): boolean {
    return !this.isMessageRunning && this.messages.length === 0;
  }

  enqueueMessage(message: Task): void {
    this.messages.push(message);
    this.startNextMessage();
  }

  /** Defers the messages that have not started until `resume`. Other tasks still run. */
  pause(): void {
    this.isPaused = true;
  }

  resume(): void {
    this.isPaused = false;
    this.startNextMessage();
  }

  private startNextMessage(): void {
    if (this.isMessageRunning || this.isPaused || this.messages.length === 0) return;
    this.isMessageRunning = true;
    this.tasks.enqueue(this.runMessage(this.messages.shift() as Task));
  }

  private *runMessage(message: Task): Task {
    try {
      yield* message;
    } finally {
      this.isMessageRunning = false;
      this.startNextMessage();
    }
  }
}
