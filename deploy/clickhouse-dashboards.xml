<!-- Superset's user on a ClickHouse server. Put this file in /etc/clickhouse-server/users.d/. -->
<clickhouse>
    <profiles>
        <dashboards>
            <readonly>1</readonly>
            <max_execution_time>30</max_execution_time>
            <max_memory_usage>1000000000</max_memory_usage>
        </dashboards>
    </profiles>
    <users>
        <dashboards>
            <password from_env="PQMETER_DASHBOARD_PASSWORD"/>
            <networks>
                <ip>::/0</ip>
            </networks>
            <profile>dashboards</profile>
            <quota>default</quota>
            <!-- A view reads with its reader's rights. There are none on files or on records. -->
            <grants>
                <query>GRANT SELECT ON pqmeter.result*</query>
                <query>GRANT SELECT(id, source, reason, replayed, stored_at) ON pqmeter.dead_letters</query>
                <!-- On a cluster, this is where a node keeps its own. -->
                <query>GRANT SELECT(id, source, reason, replayed, stored_at) ON pqmeter.dead_letters_local</query>
            </grants>
        </dashboards>
    </users>
</clickhouse>
