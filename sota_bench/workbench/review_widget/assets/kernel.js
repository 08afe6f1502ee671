// Requests to the kernel, which answers them in order.
const PATIENCE_MS = 4000;
const randomId = () => Math.random().toString(36).slice(2);

class Kernel {
  // `onSilence` is told whether a request has waited too long.
  constructor(model, onSilence) {
    Object.assign(this, { model, onSilence, view: randomId(), waiting: new Map() });
    this.listener = (reply) => this.take(reply);
    model.on("msg:custom", this.listener);
  }

  ask(action, given = {}) {
    const id = randomId();
    const patience = ["summary", "switch"].includes(action) ? 10 * PATIENCE_MS : PATIENCE_MS;
    const timer = setTimeout(() => this.onSilence(true), patience);
    return new Promise((resolve) => {
      this.waiting.set(id, { resolve, timer });
      try {
        this.model.send({ id, view: this.view, action, given });
      } catch {
        this.onSilence(true); // the kernel is dead
      }
    });
  }

  take(reply) {
    if (!this.waiting.has(reply.id)) return; // it is for another tab
    this.onSilence(false);
    for (const [id, { resolve, timer }] of this.waiting) {
      clearTimeout(timer);
      this.waiting.delete(id);
      if (id === reply.id) return resolve(reply);
      resolve({
        isLost: true,
        error: "the connection lost an answer; the row shows what is on disk",
      });
    }
  }

  close() {
    this.model.off("msg:custom", this.listener);
    for (const { timer } of this.waiting.values()) clearTimeout(timer);
  }
}
