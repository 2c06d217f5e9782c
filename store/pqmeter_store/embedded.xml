<!-- The embedded engine's defaults are those of a server that has its machine to itself. -->
<clickhouse>
    <!-- By default it looks at its memory 20 times a second, which is most of its idle work. -->
    <memory_worker_period_ms>500</memory_worker_period_ms>
    <!-- Each idle thread keeps its stack. -->
    <max_thread_pool_free_size>8</max_thread_pool_free_size>
    <mark_cache_size>268435456</mark_cache_size>
    <columns_cache_size>0</columns_cache_size>
</clickhouse>
