<template>
  <div :class="['ewa-picture', place]" v-html="shown" @pointerdown="press" @scroll.capture="rememberScroll"></div>
</template>

<script>
// A picture is replaced every period. That would lose its scroll position, and a click between press and release.
module.exports = {
  data: () => ({ shown: "" }),
  created() {
    this.scrolled = [];
    this.redraw();
    window.addEventListener("ewa-receipt", this.redraw);
  },
  destroyed() {
    window.removeEventListener("ewa-receipt", this.redraw);
  },
  updated() {
    this.scrollers().forEach((box, k) => this.scrolled[k]?.some(Boolean) && box.scrollTo(...this.scrolled[k]));
  },
  methods: {
    redraw() {
      this.shown = this.html;
    },
    scrollers() {
      return [...this.$el.querySelectorAll(".scroll")];
    },
    // Reading the position just before each update would force an extra layout.
    rememberScroll({ target }) {
      this.scrolled[this.scrollers().indexOf(target)] = [target.scrollLeft, target.scrollTop];
    },
    press(event) {
      const agent = event.target.closest("[data-agent]");
      if (!agent) return;
      window.ewaActions = (window.ewaActions || 0) + 1;
      this.act(["agent", agent.dataset.agent, window.ewaActions]);
    },
  },
};
</script>
