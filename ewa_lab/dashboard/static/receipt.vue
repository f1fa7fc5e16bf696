<template>
  <span hidden></span>
</template>

<script>
// Each form and picture arrives in a message of its own, and this one comes last. They wait for its event before they
// redraw, so that the browser lays out and paints once, and never shows parts of two periods.
module.exports = {
  watch: {
    serial() {
      window.ewaAnswered = this.answered;
      window.dispatchEvent(new CustomEvent("ewa-receipt", { detail: { answered: this.answered, refused: this.refused } }));
    },
  },
};
</script>
