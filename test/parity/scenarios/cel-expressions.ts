// Expressions whose results are compared with Kubernetes'. Most are true; the last few are false, or fail.
const lines = (text) => text.trim().split(/\s*\n\s*/);

export const EVALUATED = lines(String.raw`
  object.?data.?a.orValue('none') == '1' && object.?data.?b.orValue('none') == 'none'
  object.data[?'a'].hasValue() && !object.?spec.x.y.hasValue() && [1, 2][?5].or(optional.of(7)).value() == 7
  [?optional.of(1), ?optional.none(), 3] == [1, 3] && {?'a': optional.none(), ?'b': optional.of(2)} == {'b': 2}
  optional.of(2).optMap(x, x * 2) == optional.of(4) && !optional.ofNonZeroValue('').hasValue()
  has(object.data.a) && !has(object.data.b) && 'a' in object.data && has(object.?data.a) && '.?' + '[?' == '.?[?'
  [1, 2, 3].all(i, v, v == i + 1) && {'a': 1}.exists(k, v, k == 'a' && v == 1) && [1, 1].existsOne(i, v, i == v)
  [5, 6].transformList(i, v, i + v) == [5, 7] && {'a': 1, 'b': 2}.transformMap(k, v, v > 1, v * 2) == {'b': 4}
  {'a': 'x'}.transformMapEntry(k, v, {v: k}) == {'x': 'a'}
  [1, 2, 3].filter(x, x > 1).map(x, [x].map(y, y * x)) == [[4], [9]] && [1, 2].exists_one(x, x == 2)
  [1, 2, 2].isSorted() && [3, 1].sum() == 4 && [3, 1].min() == 1 && ['a', 'b'].max() == 'b' && [1, 2, 1].lastIndexOf(1) == 2
  sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])
  'a1b22'.find('[0-9]+') == '1' && 'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'Ab'.matches('(?i)^ab$') && matches('a', 'a')
  'a,b'.split(',').join('-').upperAscii() == 'A-B' && ' a '.trim().replace('a', 'bc').substring(1) == 'c' && 'abc'.indexOf('c') == 2
  '%s has %d, %.1f'.format(['it', 2, 1.25]) == 'it has 2, 1.2' && strings.quote('a') == '"a"' && 'añb'.size() == 3
  url('https://a.example:443/x y?k=1&k=2').getHost() == 'a.example:443' && url('https://[::1]:80/').getHostname() == '::1'
  url('https://a.example/x y?k=1&k=2').getQuery() == {'k': ['1', '2']} && url('/x y').getEscapedPath() == '/x%20y'
  isURL('/path') && isURL('a://b') && !isURL('a.example') && !isURL('https://a:b:c/') && url('https://a').getPort() == ''
  quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('500m').add(quantity('500m')) == quantity('1') && !isQuantity('1GB')
  quantity('2k').sub(1).asInteger() == 1999 && !quantity('1.5').isInteger() && quantity('250m').asApproximateFloat() == 0.25
  ip('10.0.0.1').family() == 4 && ip('::1').isLoopback() && !isIP('01.2.3.4') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%eth0')
  ip.isCanonical('2001:db8::1') && !ip.isCanonical('2001:DB8::1') && string(ip('2001:db8:0:0::1')) == '2001:db8::1'
  ip('192.168.0.1').isGlobalUnicast() && ip('169.254.1.1').isLinkLocalUnicast() && ip('ff02::1').isLinkLocalMulticast()
  cidr('192.168.0.0/24').containsIP('192.168.0.9') && !cidr('192.168.0.0/24').containsCIDR('192.168.0.0/23') && !isCIDR('1.2.3.4/33')
  string(cidr('192.168.1.7/24').masked()) == '192.168.1.0/24' && cidr('::1/128').ip() == ip('::1') && cidr('::/0').prefixLength() == 0
  !format.dns1123Label().validate('a-b').hasValue() && format.named('uuid').value().validate('x').hasValue() && !format.named('x').hasValue()
  semver('1.2.3').isLessThan(semver('1.10.0')) && semver('1.0.0-rc.1').compareTo(semver('1.0.0')) == -1 && semver('v1.2', true).minor() == 2
  isSemver('1.2.3-a.1+b') && !isSemver('v1.2.3') && !isSemver('1.02.3')
  duration('1h30m') > duration('89m') && timestamp('2026-01-02T00:00:00Z') - timestamp('2026-01-01T00:00:00Z') == duration('24h')
  timestamp('2026-03-04T05:06:07Z').getHours() == 5 && timestamp('2026-03-04T05:06:07Z').getDayOfWeek() == 3
  1 < 1.5 && dyn(1) == 1.0 && 7 / 2 == 3 && -7 % 2 == -1 && int('12') == 12 && double('1e2') == 100.0 && uint(3) == 3u && string(2.5) == '2.5'
  type(object.data.a) == string && type(1) == int && type(object.data) == map && type(quantity('1')) != type(url('/'))
  (object.data.b == '1' || true) && !(object.data.b == '1' && false)
  request.resource.resource == 'configmaps' && request.dryRun && namespaceObject.metadata.name == request.namespace
  [1, 2].first().value() == 1 && ![].last().hasValue()
  object.data.a == '2'
  object.data.b == '1'
  oldObject.data.a == '1'
  has(object.spec.a)
  [1][3] == 1
  1 / (size(object.data) - size(object.data)) == 0
  object.data.a > 1
  int(object.data.a + 'x') == 1
  object.?data.b.value() == '1'
  quantity(object.data.a + 'GB').isInteger()
  object.data.a.split('').filter(x, false).min() == ''
`);

export const NOT_COMPILED = lines(String.raw`
  objekt.data
  request.nam == 'a'
  has(request.nam)
  request.name.frobnicate()
  request.name + 1 == 2
  request.name == 1
  request.name.startsWith(1)
  request.name && true
  size(request.name)
  variables.missing
  params.data.a == '1'
  cel.bind(a, true, a)
  [2, 1].sort() == [1, 2]
`);
