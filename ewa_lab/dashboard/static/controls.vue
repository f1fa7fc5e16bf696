<template>
  <div :class="['ewa-controls', place]">
    <div v-for="c in controls" :key="c.kind + c.name + (c.kind === 'button' && typeof c.value !== 'boolean' ? c.value : '')" :class="['control', 'is-' + c.kind, c.style]">
      <button v-if="c.kind === 'button'" :disabled="c.disabled" :title="c.hint" :aria-pressed="c.pressed === undefined ? null : String(c.pressed)"
        @click="send(c.name, c.value)">{{ c.label }}</button>

      <p v-else-if="c.kind === 'note'">{{ c.label }}</p>

      <label v-else-if="c.kind === 'select'">
        <span>{{ c.label }}</span>
        <select :key="String(c.options)" :aria-label="c.label" :value="shown(c.name, c.value)" :disabled="c.disabled" v-on="editing(c.name, c.value)">
          <option v-for="[key, title] in c.options" :key="key" :value="key" :disabled="!key">{{ title }}</option>
        </select>
        <small v-if="c.hint">{{ c.hint }}</small>
      </label>

      <label v-else-if="c.kind === 'entry'">
        <span>{{ c.label }}</span>
        <input :aria-label="c.label" inputmode="numeric" :value="shown(c.name, c.value)" :disabled="c.disabled"
          v-on="editing(c.name, c.value)" @focus="$event.target.select()">
      </label>

      <template v-else-if="c.kind === 'timeline'">
        <input type="range" :aria-label="c.label" min="0" :max="c.end" :value="shown(c.name, c.value)" v-on="sliding(c.name, c.value)">
        <div v-if="c.marks.length" class="marks">
          <small v-for="([at, label], k) in c.marks" :title="`Part ${label}`" :style="{ left: at + '%', right: 100 - (c.marks[k + 1] || [100])[0] + '%' }">{{ label }}</small>
        </div>
      </template>

      <label v-else-if="c.kind === 'slider'">
        <b>{{ c.label }}</b>
        <strong>{{ c.name in drafts ? c.stops[drafts[c.name].value] : c.text }}</strong>
        <input type="range" :aria-label="c.label" min="0" :max="c.stops.length - 1" :value="shown(c.name, c.value)"
          :aria-valuetext="c.text" :disabled="c.disabled" v-on="sliding(c.name, c.value, c.stops)">
        <small>{{ c.hint }}</small>
      </label>

      <table v-else-if="c.kind === 'grid'">
        <caption><b>{{ c.label }}</b> <small>{{ c.hint }}</small></caption>
        <tr><td></td><th v-for="column in c.columns">{{ column }}</th></tr>
        <tr v-for="(row, i) in c.cells">
          <th>{{ c.rows[i] }}</th>
          <td v-for="(cell, j) in row">
            <input v-if="cell !== null" :aria-label="`${c.label}: ${c.rows[i]}, ${c.columns[j]}`"
              :value="shown(`${c.name}:${i}:${j}`, cell)" v-on="editing(`${c.name}:${i}:${j}`, cell)">
          </td>
        </tr>
      </table>

      <template v-else-if="c.kind === 'text'">
        <span><b>{{ c.label }}</b> <small v-if="c.name in drafts">Your changes are not in use yet.</small></span>
        <textarea :aria-label="c.label" spellcheck="false" wrap="off" :value="shown(c.name, c.value)" @input="draft(c.name, $event, c.value)"></textarea>
        <span>
          <button :disabled="!(c.name in drafts)" @click="submit(c.name)">Use this text</button>
          <button :disabled="!(c.name in drafts)" @click="$delete(drafts, c.name)">Discard changes</button>
        </span>
      </template>

      <label v-else-if="c.kind === 'files'" class="as-button">
        {{ c.label }}
        <input type="file" multiple :accept="c.accept" @change="upload(c, $event.target)">
      </label>
    </div>
  </div>
</template>

<script>
// A draft is what is being typed or dragged. Every gesture ends by sending or dropping it. Actions are numbered, and a
// draft that was sent is shown until Python has answered that very action. From then on Python's value is shown.
module.exports = {
  data: () => ({ drafts: {}, received: "[]" }),
  computed: {
    controls() {
      return JSON.parse(this.received);
    },
  },
  created() {
    this.received = this.listed;
    window.addEventListener("ewa-receipt", this.redraw);
  },
  destroyed() {
    window.removeEventListener("ewa-receipt", this.redraw);
  },
  // A box that changes under the cursor, as Period does during Play, stays selected so that typing replaces it.
  beforeUpdate() {
    this.focusedText = document.activeElement.value;
  },
  updated() {
    const box = this.$el.querySelector(".is-entry input:focus");
    if (box && box.value !== this.focusedText) box.select();
  },
  watch: {
    controls() {
      for (const c of this.controls) {
        const original = this.drafts[c.name]?.original;
        if (original !== undefined && original !== c.value) this.$delete(this.drafts, c.name);
      }
    },
  },
  methods: {
    redraw({ detail: { answered, refused } }) {
      this.received = this.listed;
      for (const [name, draft] of Object.entries(this.drafts)) {
        if (!draft.action || draft.action > answered) continue;
        // A long text that was refused stays, so that it can be corrected.
        if (draft.original !== undefined && name === refused) draft.action = 0;
        else this.$delete(this.drafts, name);
      }
    },
    shown(name, value) {
      return name in this.drafts ? this.drafts[name].value : value;
    },
    // A long text is a draft of its `original`, and lapses when that changes.
    draft(name, event, original) {
      this.$set(this.drafts, name, { value: event.target.value, action: 0, original });
    },
    editing(name, value, stops) {
      const finish = () => this.finish(name, value, stops);
      const keydown = (event) => event.key === "Enter" && finish();
      return { input: (event) => this.draft(name, event), change: finish, blur: finish, keydown };
    },
    // A handle that is dragged back to where it was fires no `change`.
    sliding(name, value, stops) {
      const listeners = this.editing(name, value, stops);
      return { ...listeners, pointerup: listeners.change, pointercancel: listeners.change };
    },
    finish(name, value, stops) {
      const draft = this.drafts[name];
      if (!draft || draft.action) return;
      if (draft.value === String(value) && window.ewaAnswered === window.ewaActions) this.$delete(this.drafts, name);
      else this.submit(name, stops);
    },
    submit(name, stops) {
      const draft = this.drafts[name];
      draft.action = this.send(name, stops ? stops[draft.value] : draft.value);
    },
    send(name, value) {
      window.ewaActions = (window.ewaActions || 0) + 1;
      this.act([name, value ?? null, window.ewaActions]);
      return window.ewaActions;
    },
    async upload(control, input) {
      // One byte past the limit is enough for Python to refuse the file.
      const encoded = (file) => new Promise((resolve) => {
        const reader = new FileReader();
        reader.onload = () => resolve([file.name, reader.result.split(",")[1] || ""]);
        reader.readAsDataURL(file.slice(0, control.most + 1));
      });
      const files = await Promise.all([...input.files].slice(0, 10).map(encoded));
      input.value = "";
      if (files.length) this.send(control.name, Object.fromEntries(files));
    },
  },
};
</script>
